import resource

import pytest
from rosbags.highlevel import AnyReader

from simreal_ros.episodes.source import load_source
from support.graph import Probe, background
from support.terminal import OnTerminal


@pytest.mark.end_to_end
def test_a_full_disk_ends_the_episode_with_a_message_and_earlier_ones_stay_whole(tmp_path):
    """The recorder alone is held to a size of file, which fails its writes as a full disk does."""
    bags = tmp_path / "bags"
    with background(tmp_path, "up", "--record", bags, "--no-use-cameras") as up, Probe() as probe:
        up.wait_for_log("Recording to")
        probe.connect().cycles(30)
        assert probe.call("episode_recorder/stop_recording").success
        earlier = {path: path.read_bytes() for path in bags.glob("*/*")}
        with OnTerminal("teleop", "--attach", "--out", bags) as teleop:
            teleop.expect("READY")
            resource.prlimit(up.pid("node recorder"), resource.RLIMIT_FSIZE, (40_000, 40_000))
            teleop.type(" ", then="REC")
            up.wait_for_log("disk full")
            probe.cycles(10)
            assert probe.status["mode"] == "active"
            teleop.type(" ", then="disk full")
            assert teleop.finish() == 2
            probe.hears(mode="off")
    assert all(path.read_bytes() == content for path, content in earlier.items())
    assert {episode.index for episode in load_source(bags).episodes} == {0, 1}
    with AnyReader([bags / "episode_000001"]) as reader:
        assert sum(1 for _ in reader.messages()) == reader.message_count > 20
