import numpy as np
import pytest

from simreal_ros.arm.joints import JOINTS
from simreal_ros.episodes.bags.messages import FLOAT_ARRAY, JOINT_STATE, encode_joint_state
from simreal_ros.episodes.bags.writer import BagWriter
from simreal_ros.episodes.prediction import write_prediction
from simreal_ros.episodes.source import load_source
from simreal_ros.errors import InputError
from support import SAMPLES, datasets
from support.datasets import EPOCH_NS, FOLLOWER, float_array, teleoperated, write_foreign_bag, write_recording

TIME, COMMAND, POSITION = teleoperated(50, fps=50)
STAMPS = np.arange(50) * 20_000_000


def foreign(topic, *, base="/follower/", clock=EPOCH_NS, stamped=True):
    """Joints in alphabetical order, as ros2_control publishes them. Commands follow states by 5 ms."""
    order = np.argsort(JOINTS)

    def state(stamp, values):
        return encode_joint_state(stamp, values[order], names=sorted(JOINTS))

    for stamp, command, position in zip(STAMPS.tolist(), COMMAND, POSITION, strict=True):
        yield base + "joint_states", JOINT_STATE, EPOCH_NS + stamp, state(clock + stamp, position)
        sent = stamp + 5_000_000
        if topic.startswith("forward"):
            yield base + topic, FLOAT_ARRAY, EPOCH_NS + sent, float_array(command)
        else:
            yield base + topic, JOINT_STATE, EPOCH_NS + sent, state((clock + sent) * stamped, command)


def assert_is_the_motion(source):
    (episode,) = source.episodes
    for found, expected in [
        (episode.time, TIME),
        (episode.position, POSITION),
        (episode.command_time, TIME + 0.005),
        (episode.command, COMMAND),
    ]:
        np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("topic", ["applied_commands", "joint_commands", "forward_controller/commands"])
@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
def test_any_storage_namespace_and_command_topic(tmp_path, storage, topic):
    write_foreign_bag(tmp_path / "bag", foreign(topic, base="/lab/bench2/follower/"), storage)
    assert_is_the_motion(load_source(tmp_path / "bag"))
    (tmp_path / "bag" / "metadata.yaml").unlink()
    assert_is_the_motion(load_source(next((tmp_path / "bag").iterdir())))
    assert_is_the_motion(load_source(tmp_path))


@pytest.mark.parametrize("compression", ["file", "message"])
def test_compressed_bags(tmp_path, compression):
    bag = write_foreign_bag(tmp_path / "bag", foreign("joint_commands"), compression=compression)
    assert_is_the_motion(load_source(bag))


@pytest.mark.parametrize("clock", [EPOCH_NS, 0, 5 * 10**9])
@pytest.mark.parametrize("topic", ["joint_commands", "forward_controller/commands"])
def test_commands_without_stamps_are_placed_on_the_states_clock(tmp_path, topic, clock):
    bag = write_foreign_bag(tmp_path / "bag", foreign(topic, base="/", clock=clock, stamped=False))
    assert_is_the_motion(load_source(bag))


def test_a_command_that_names_one_joint_leaves_the_others(tmp_path):
    grip = (
        "/follower/joint_commands",
        JOINT_STATE,
        EPOCH_NS + 10**7,
        encode_joint_state(0, [1.5], names=["gripper"]),
    )
    source = load_source(write_foreign_bag(tmp_path / "bag", [*foreign("joint_commands"), grip]))
    np.testing.assert_allclose(source.episodes[0].command[1], [*COMMAND[0, :5], 1.5])


def test_two_namespaces_are_two_arms(tmp_path):
    records = [
        *foreign("joint_commands", base="/left/follower/"),
        *foreign("joint_commands", base="/right/follower/"),
    ]
    bag = write_foreign_bag(tmp_path / "bag", records)
    with pytest.raises(InputError, match="left, right"):
        load_source(bag)
    assert_is_the_motion(load_source(bag, arm="right"))


def test_a_bag_without_commands_lists_its_topics(tmp_path):
    with pytest.raises(InputError, match="topics are: /follower/joint_states, /follower/q"):
        load_source(write_foreign_bag(tmp_path / "bag", foreign("q")))


def test_time_without_torque_is_left_out(tmp_path):
    limp = range(EPOCH_NS + 2 * 10**8, EPOCH_NS + 8 * 10**8)
    records = [r for r in foreign("applied_commands") if "states" in r[0] or r[2] not in limp]
    first, second = load_source(write_foreign_bag(tmp_path / "bag", records)).episodes
    assert (first.time[-1], second.time[0]) == pytest.approx((0.2, 0.8))


def test_our_recordings_give_applied_commands_and_what_they_say_of_themselves(tmp_path):
    write_recording(tmp_path / "episode_000002")
    truth = write_recording(tmp_path / "episode_000007", seed=7, settings={"p_gain": 20}, policy="hold")
    BagWriter(tmp_path / "episode_000008").close()
    source = load_source(tmp_path, episodes="3-")
    (episode,) = source.episodes
    assert (episode.index, episode.metadata["policy"], source.backend) == (7, "hold", "emulated")
    assert (source.calibration, source.settings.p_gain, source.rate) == (FOLLOWER, 20, 30)
    np.testing.assert_array_equal(episode.command, 0.99 * truth["goal"])
    assert "episode_000008" in source.notes[0]
    write_prediction(tmp_path / "a.csv", source, [episode.position])
    np.testing.assert_array_equal(load_source(tmp_path / "a.csv").episodes[0].command, episode.command)


def test_a_pair_gives_its_real_side_and_keeps_the_other(tmp_path):
    sides = {"sim": {"backend": "mujoco"}, "real": {"backend": "real"}}
    truth = write_recording(tmp_path / "pair", namespaces=("/sim", "/real"), **sides)
    source = load_source(tmp_path / "pair")
    np.testing.assert_array_equal(source.episodes[0].position, truth["position"])
    np.testing.assert_array_equal(source.sim_episodes[0].position, truth["position"] + 0.01)
    assert (source.backend, load_source(tmp_path / "pair", arm="sim").backend) == ("real", "mujoco")


def test_a_bag_cut_at_any_byte_gives_what_was_flushed_before(tmp_path):
    records, sizes = list(foreign("joint_commands")), []
    path = tmp_path / "bag" / "bag_0.mcap"
    with BagWriter(path.parent) as bag:
        for start in range(0, 100, 20):
            for record in records[start : start + 20]:
                bag.write(*record)
            bag.flush()
            sizes.append(path.stat().st_size)
    whole = path.read_bytes()
    for cut in range(sizes[0], len(whole), 211):
        path.write_bytes(whole[:cut])
        source = load_source(path.parent)
        assert len(source.episodes[0].time) >= 10 * sum(size <= cut for size in sizes)
        assert "cut short" in source.notes[0]


@pytest.mark.parametrize("name", ["a.mcap", "a.db3"])
@pytest.mark.parametrize("content", [b"", b"not a bag" * 50])
def test_a_file_that_is_no_bag_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        load_source(tmp_path / name)


def test_the_sample_opens_and_a_newer_recording_is_refused(tmp_path):
    source = load_source(SAMPLES / "recording-v1")
    assert (source.backend, len(source.episodes[0].time)) == ("emulated", 20)
    assert source.episodes[0].metadata["success"] is False, "marks.json overrides the bag's own record"
    write_recording(tmp_path / "bag", version=2)
    with pytest.raises(InputError, match="newer release"):
        load_source(tmp_path / "bag")


def test_marks_apply_when_the_bag_is_named_by_its_file():
    source = load_source(SAMPLES / "recording-v1/episode_000000/episode_000000_0.mcap")
    assert source.episodes[0].metadata["success"] is False


def test_a_recording_keeps_its_own_calibration_when_a_wrong_one_is_given(tmp_path):
    write_recording(tmp_path / "bag")
    source = load_source(tmp_path / "bag", calibration=datasets.calibration_with([700] * 6))
    assert "does not match" in " ".join(source.notes)
    assert source.calibration_known and source.calibration == datasets.FOLLOWER
