"""Raw images between two processes, with the buffers that Fast DDS has when our profile is not used."""

import os
import subprocess
import sys

import pytest

from simreal_ros.share import share_path
from support import wait_for

pytest.importorskip("rclpy", reason="needs ROS 2, sourced or from the ros extra")

from sensor_msgs.msg import Image

from simreal_ros.nodes.base import GraphNode, ros_context, spinning
from simreal_ros.nodes.frames import subscribe_to_frames

CAMERA = """
import array, itertools, sys, time
from sensor_msgs.msg import Image
from simreal_ros.nodes import topics
from simreal_ros.nodes.base import GraphNode, ros_context

with ros_context():
    publisher = GraphNode("camera").create_publisher(Image, "image", getattr(topics, sys.argv[1]))
    pixels = array.array("B", bytes(int(sys.argv[2])))
    for number in itertools.count():
        publisher.publish(Image(height=number, data=pixels))
        time.sleep(1 / 30)
"""


@pytest.mark.parametrize(("quality", "size"), [("FRAMES", 640 * 480 * 3), ("LATEST", 64 * 48 * 3)])
def test_frames_come_from_a_reliable_and_from_a_best_effort_camera(tmp_path, quality, size):
    ours = share_path("config", "loopback.xml").read_text()
    assert "4194304" in ours
    (profile := tmp_path / "default_buffers.xml").write_text(ours.replace("4194304", str(512 * 1024)))
    names = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")
    environment = os.environ | {name: str(profile) for name in names if name in os.environ}
    numbers = []
    with ros_context():
        node = GraphNode("frames_test")

        def subscribe(qos):
            node.create_subscription(Image, "image", lambda image: numbers.append(image.height), qos)

        subscribe_to_frames(node, "image", subscribe)
        command = [sys.executable, "-c", CAMERA, quality, str(size)]
        with spinning(node), subprocess.Popen(command, env=environment) as camera:
            try:
                # Best effort loses nine frames in ten. A starved host may lose some too, but not for long.
                wait_for(lambda: len(numbers) > 30 and numbers[-1] - numbers[-31] < 45, "30 frames of 45")
            finally:
                camera.kill()
        node.destroy_node()
