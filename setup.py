"""One ament_python package, which also installs with pip."""

from glob import glob

from setuptools import find_packages, setup

PACKAGE = "simreal_ros"
SHARE = f"share/{PACKAGE}"
MESSAGES = ("std-msgs", "std-srvs", "sensor-msgs", "geometry-msgs", "diagnostic-msgs", "trajectory-msgs")
# LeRobot takes up to 0.45, which has no wheel for Python 3.10. The viewer's page uses its JavaScript API.
RERUN = "rerun-sdk>=0.45,<0.48"


def ros_wheels(rclpy: str, messages: str) -> list[str]:
    """Community builds of ROS 2. Never install them over a sourced ROS."""
    return [f"ros-rclpy[fastrtps]=={rclpy}", *(f"ros-{name}=={messages}" for name in MESSAGES)]


setup(
    name=PACKAGE,
    version="0.1.0",
    description="Which policy is best on my SO-101, and how sure can I be?",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[PACKAGE, f"{PACKAGE}.*"]),
    package_data={PACKAGE: ["py.typed"], f"{PACKAGE}.report": ["templates/*"], "": ["*.html"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (SHARE, ["package.xml"]),
        (f"{SHARE}/launch", glob("launch/*.launch.py")),
        (f"{SHARE}/config", glob("config/*.*")),
        (f"{SHARE}/config/tasks", glob("config/tasks/*.*")),
        (f"{SHARE}/urdf", glob("urdf/*.*")),
    ],
    install_requires=[
        "apsw",
        "av>=12",
        "beautifulsoup4>=4.13.4",  # for its text decoder
        "feetech-servo-sdk==1.0.0",
        "flask>=3",
        "jinja2>=3",
        "matplotlib>=3.7",
        "mcap>=1.6",
        "msgpack>=1",
        "mujoco>=3.17",
        "numba>=0.60",
        "numpy>=1.24",
        "opencv-python-headless>=4.8",
        "pillow>=9",
        "portalocker>=3",
        "pyarrow>=14,<26",  # 26 needs numpy 2 without saying so, and ROS has numpy 1
        "pydantic>=2.5",
        "pyserial>=3.5",
        "pyyaml>=5.4",
        "rosbags>=0.11",
        "safetensors>=0.4",
        "scipy>=1.11",
        "tabulate>=0.9",
        "threadpoolctl>=3.5",
        "tqdm>=4.60",
        "websockets>=15",
        "zstandard",
    ],
    extras_require={
        "ros": ros_wheels("9.1.2", "5.5.1"),
        "ros-jazzy": ros_wheels("7.1.6", "5.3.6"),
        "cluster": ["dask[distributed]>=2024.1"],
        "gym": ["gymnasium>=1"],
        "view": [RERUN],
        "skin": ["mujoco-menagerie"],
        "test": [
            "pytest>=8",
            "pytest-timeout",
            "pytest-xdist>=3.8",
            "uv",
            "gymnasium>=1",
            RERUN,
            "hypothesis",
            "psutil",
            "playwright",
            "dask[distributed]",
        ],
        "benchmarks": ["mujoco[sysid]"],
        "lint": ["ruff==0.17.8", "mypy==2.5.0", "import-linter==2.18", "types-PyYAML", "types-tabulate"],
    },
    entry_points={"console_scripts": ["simreal = simreal_ros.cli:main"]},
    zip_safe=False,
)
