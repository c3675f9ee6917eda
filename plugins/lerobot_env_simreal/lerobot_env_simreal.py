"""LeRobot imports this by its name, which registers ``--env.type=simreal``."""

from simreal_ros.env.lerobot_config import SimrealEnvConfig

__all__ = ["SimrealEnvConfig"]
