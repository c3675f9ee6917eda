import os
import resource
import subprocess
import sys

import numpy as np
import pytest
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader

from simreal_ros.episodes.bags import messages
from simreal_ros.episodes.bags.storage import Bag
from simreal_ros.episodes.bags.writer import BagWriteError, BagWriter, next_bag_folder
from simreal_ros.errors import InputError

TOPIC = "/follower/joint_states"


def write_states(bag, numbers):
    for number in numbers:
        state = messages.encode_joint_state(number, np.random.default_rng(number).random(6))
        bag.write(TOPIC, messages.JOINT_STATE, number, state)


def stamps(folder):
    """As another program sees them: through rosbags, with the schemas that the bag carries."""
    with AnyReader([folder]) as reader:
        found = [messages.stamp_ns(reader.deserialize(data, c.msgtype)) for c, _, data in reader.messages()]
        assert reader.message_count == len(found)
    return found


def test_other_readers_open_a_bag(tmp_path):
    rgb = np.full((24, 32, 3), (200, 30, 30), np.uint8)
    with BagWriter(tmp_path / "bag", {"seed": np.int64(3)}) as bag:
        write_states(bag, range(5))
        bag.write("/scene/object_pose", messages.POSE, 5, messages.encode_pose(5, [1, 2, 3, 1, 0, 0, 0]))
        bag.write(
            "/follower/image_raw/compressed", messages.COMPRESSED_IMAGE, 6, messages.encode_image(6, rgb)
        )
    assert stamps(tmp_path / "bag") == list(range(7))
    with open(tmp_path / "bag" / "bag_0.mcap", "rb") as stream:
        reader = make_reader(stream, validate_crcs=True)
        assert reader.get_summary().statistics.message_count == 7
        *_, pose, image = (messages.decode(schema.name, m.data) for schema, _, m in reader.iter_messages())
    assert (pose.pose.position.z, pose.pose.orientation.w) == (3, 1)
    np.testing.assert_allclose(messages.image_rgb(image), rgb, atol=3)


def test_rclpy_reads_what_we_encode():
    script = (
        "import sys; from rclpy.serialization import deserialize_message as read;"
        "from sensor_msgs.msg import JointState;"
        "m = read(bytes.fromhex(sys.argv[1]), JointState);"
        "print(m.header.stamp.sec, m.name[5], m.position[5])"
    )
    data = messages.encode_joint_state(7 * 10**9, np.arange(6)).hex()
    done = subprocess.run([sys.executable, "-c", script, data], capture_output=True, text=True)
    if "No module named" in done.stderr:
        pytest.skip("rclpy is not installed")
    assert done.stdout.split() == ["7", "gripper", "5.0"], done.stderr


def test_a_bag_is_never_overwritten_and_numbering_resumes(tmp_path):
    assert next_bag_folder(tmp_path / "new").name == "episode_000000"
    BagWriter(tmp_path / "episode_000004").close()
    assert next_bag_folder(tmp_path).name == "episode_000005"
    with pytest.raises(InputError, match="never overwritten"):
        BagWriter(tmp_path / "episode_000004")


def test_kill_loses_only_what_came_after_the_last_flush(tmp_path):
    script = """
import os, sys
from simreal_ros.episodes.bags import messages
from simreal_ros.episodes.bags.storage import Bag
from simreal_ros.episodes.bags.writer import BagWriter
bag = BagWriter(sys.argv[1])
for n in range(25):
    bag.write("/a", messages.JOINT_STATE, n, messages.encode_joint_state(n, [0] * 6))
    if n % 10 == 9:
        bag.flush()
os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "bag"]).returncode == -9
    assert stamps(tmp_path / "bag") == list(range(20))


@pytest.mark.parametrize("limit", [20_000, 23_456, 31_000])
def test_a_full_disk_leaves_the_bag_whole_up_to_the_last_flush(tmp_path, limit):
    bag, flushed = BagWriter(tmp_path / "bag"), 0
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, before[1]))
    try:
        with pytest.raises(BagWriteError, match="disk full"):
            while True:
                write_states(bag, range(flushed, flushed + 50))
                bag.flush()
                flushed += 50
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    bag.close()
    assert flushed and stamps(tmp_path / "bag") == list(range(flushed))
    with BagWriter(tmp_path / "whole") as whole:
        write_states(whole, range(5))
    for name, interrupted in (("bag", True), ("whole", None)):
        read = Bag(tmp_path / name)
        assert list(read.messages()) and read.metadata.get("interrupted") is interrupted
    assert sorted(os.listdir(tmp_path / "bag")) == ["bag_0.mcap", "metadata.yaml"]
