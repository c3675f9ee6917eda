import json
import resource
import subprocess

import av
import cv2
import numpy as np
import pyarrow.parquet as pq
import pytest

from simreal_ros.arm.joints import JOINTS
from simreal_ros.arm.units import from_radians
from simreal_ros.episodes.bags.messages import (
    COMPRESSED_IMAGE,
    FLOAT_ARRAY,
    JOINT_STATE,
    decode,
    encode_image,
    encode_joint_state,
    typestore,
)
from simreal_ros.episodes.bags.writer import BagWriter
from simreal_ros.episodes.export import export_dataset
from simreal_ros.episodes.source import load_source
from simreal_ros.errors import InputError
from support import SAMPLES, SIMREAL, simreal, wait_for
from support.datasets import (
    EPOCH_NS,
    FOLLOWER,
    float_array,
    motion,
    picture,
    picture_number,
    teleoperated,
    write_csv,
    write_foreign_bag,
    write_lerobot_v2,
    write_recording,
)
from support.lerobot_env import run_lerobot


def column(root, name):
    return np.concatenate([pq.read_table(p)[name].to_pylist() for p in sorted(root.glob("data/*/*.parquet"))])


def pictures(root, camera, episode=0):
    path = root / f"videos/observation.images.{camera}/chunk-000/file-{episode:03d}.mp4"
    with av.open(str(path)) as video:
        return [picture_number(frame.to_ndarray(format="rgb24")) for frame in video.decode(video=0)]


def degrees(radians):
    return from_radians(radians, "degrees", FOLLOWER)


def test_a_frame_is_an_observation_and_the_command_that_answered_it(tmp_path):
    truth = write_recording(
        tmp_path / "in" / "episode_000003", cameras=("top", "wrist"), instruction="Push it"
    )
    result = json.loads(simreal("export", tmp_path / "in", "--out", tmp_path / "out", "--json").stdout)
    out, ticks = tmp_path / "out", truth["ticks"]
    assert (result["fps"], result["frames"], result["backend"]) == (30, len(ticks), "emulated")
    assert result["dropped_frames"] == {"joints": 0, "top": 0, "wrist": 0}
    np.testing.assert_allclose(column(out, "observation.state"), degrees(truth["position"][ticks]), atol=1e-4)
    np.testing.assert_allclose(column(out, "action"), degrees(truth["goal"][ticks]), atol=1e-4)
    assert pictures(out, "top") == pictures(out, "wrist") == [n % 25 for n in range(len(ticks))]
    assert "emulated" in (out / "README.md").read_text()
    again = load_source(out)
    assert (again.backend, again.calibration) == ("emulated", FOLLOWER)
    assert again.episodes[0].metadata["instruction"] == "Push it"


def test_dropped_frames_are_reported_and_time_is_kept(tmp_path):
    skip = {("policy", 5), ("policy", 6), ("top", 10), ("top", 20), ("top", 21)}
    truth = write_recording(tmp_path / "in", cameras=["top"], skip=skip)
    result = export_dataset(load_source(tmp_path / "in"), tmp_path / "out", units="radians")
    assert (result.frames, result.dropped_frames) == (len(truth["ticks"]), {"joints": 2, "top": 3})
    assert pictures(tmp_path / "out", "top")[8:12] == [8, 9, 9, 11]
    np.testing.assert_allclose(
        column(tmp_path / "out", "action")[5], truth["goal"][truth["ticks"][7]], atol=1e-6
    )


def test_a_frame_has_the_very_image_that_its_command_names(tmp_path):
    """Each image reaches the policy two ticks after its stamp, and one tick has no command."""
    with BagWriter(tmp_path / "bag", {"rate": 20}) as bag:
        for number in range(10):
            stamp = EPOCH_NS + number * 50_000_000
            state = encode_joint_state(stamp, np.zeros(6))
            command = decode(JOINT_STATE, state)
            command.header.frame_id = f"top={stamp - 101_000_000}"
            image = encode_image(stamp - 1_000_000, picture(number))
            bag.write("/static_camera/image_raw/compressed", COMPRESSED_IMAGE, stamp, image)
            bag.write("/follower/joint_states", JOINT_STATE, stamp, state)
            data = bytes(typestore().serialize_cdr(command, JOINT_STATE))
            if number != 5:
                bag.write("/follower/joint_commands", JOINT_STATE, stamp, data)
    export_dataset(load_source(tmp_path / "bag"), tmp_path / "out")
    assert pictures(tmp_path / "out", "top") == [0, 1, 2, 4, 4, 5, 6, 7]


@pytest.mark.parametrize("fps", [10, 12, 30, 50])
def test_a_table_at_a_fixed_rate_keeps_its_rate_and_values(tmp_path, fps):
    time, command, position = teleoperated(200, fps=fps)
    stored = [degrees(values).astype(np.float32) for values in (command, position)]
    jitter = np.random.default_rng(0).uniform(0, 0.3 / fps, 200)
    source = load_source(write_csv(tmp_path / "a.csv", [(np.round(time + jitter, 3), *stored)]))
    assert export_dataset(source, tmp_path / "out").fps == pytest.approx(fps, abs=0.02)
    np.testing.assert_array_equal(column(tmp_path / "out", "action"), stored[0])
    np.testing.assert_array_equal(column(tmp_path / "out", "observation.state"), stored[1])


def test_a_real_dataset_comes_through_bit_for_bit(shared_data, tmp_path):
    desk = shared_data / "two-arm-desk"
    result = export_dataset(load_source(desk, arm="right", episodes="0-2"), tmp_path)
    assert (result.fps, result.cameras) == (30, ()) and any("missing" in note for note in result.notes)
    for name in ("action", "observation.state"):
        np.testing.assert_array_equal(column(tmp_path, name), column(desk, name)[: result.frames, 6:])


@pytest.mark.parametrize(
    ("state_rate", "command_rate", "fps"), [(50, 50, None), (100, 20, None), (100, 50, 30)]
)
def test_in_any_bag_the_action_is_the_first_command_after_the_observation(
    tmp_path, state_rate, command_rate, fps
):
    read, sent = np.arange(2 * state_rate) / state_rate, np.arange(2 * command_rate) / command_rate + 0.003
    records = [
        ("/follower/joint_states", JOINT_STATE, stamp, encode_joint_state(stamp, [time, 0, 0, 0, 0, 0]))
        for time in read
        for stamp in [EPOCH_NS + round(time * 1e9)]
    ] + [
        (
            "/follower/forward_controller/commands",
            FLOAT_ARRAY,
            EPOCH_NS + round(t * 1e9),
            float_array([t, 0, 0, 0, 0, 0]),
        )
        for t in sent
    ]
    source = load_source(write_foreign_bag(tmp_path / "bag", records))
    result = export_dataset(source, tmp_path / "out", units="radians", fps=fps)
    assert (result.fps, result.dropped_frames) == (fps or command_rate, {"joints": 0})
    observed, answered = (column(tmp_path / "out", name)[:, 0] for name in ("observation.state", "action"))
    np.testing.assert_allclose(observed, np.arange(2 * result.fps) / result.fps, atol=1 / state_rate)
    np.testing.assert_allclose(answered, sent[np.searchsorted(sent, observed)], atol=1e-6)


def test_videos_and_images_of_a_dataset_come_along(tmp_path):
    write_recording(tmp_path / "bag", cameras=["top"], cycles=70)
    export_dataset(load_source(tmp_path / "bag"), tmp_path / "v3")
    export_dataset(load_source(tmp_path / "v3"), tmp_path / "again")
    assert pictures(tmp_path / "again", "top") == list(range(20))
    stills = [
        {"bytes": cv2.imencode(".png", picture(n, (63, 47))[..., ::-1])[1].tobytes()} for n in range(20)
    ]
    v2 = write_lerobot_v2(
        tmp_path / "v2",
        [teleoperated(20)],
        features={"observation.images.front": {"dtype": "video"}, "observation.image": {"dtype": "image"}},
        columns={"observation.image": stills},
    )
    video = v2 / "videos/chunk-000/observation.images.front/episode_000000.mp4"
    video.parent.mkdir(parents=True)
    next(tmp_path.glob("v3/videos/*/*/*.mp4")).rename(video)
    export_dataset(load_source(v2), tmp_path / "out")
    assert pictures(tmp_path / "out", "front") == pictures(tmp_path / "out", "image") == list(range(20))
    video.write_bytes(video.read_bytes()[:500])
    with pytest.raises(InputError, match="No episode"):
        export_dataset(load_source(v2), tmp_path / "broken")


@pytest.mark.parametrize(("rate", "asked", "fps"), [(12.5, None, 12), (29.97, None, 30), (28, 30, 30)])
def test_fps_is_a_whole_number_and_the_export_lasts_as_long_as_its_source(tmp_path, rate, asked, fps):
    source = load_source(write_csv(tmp_path / "a.csv", [teleoperated(300, fps=rate)]))
    result = export_dataset(source, tmp_path / "out", fps=asked)
    assert repr(json.loads((tmp_path / "out/meta/info.json").read_text())["fps"]) == str(fps)
    assert result.frames / fps == pytest.approx(300 / rate, rel=0.01)


@pytest.mark.parametrize("size", [(64, 48), (63, 47)])
def test_av1_and_a_true_rate_keep_each_image_with_its_frame(tmp_path, capfd, size):
    stills = [{"bytes": cv2.imencode(".png", picture(n, size)[..., ::-1])[1].tobytes()} for n in range(20)]
    images = {"features": {"observation.images.top": {"dtype": "image"}}}
    write_lerobot_v2(
        tmp_path / "in", [teleoperated(20)], **images, columns={"observation.images.top": stills}
    )
    export_dataset(load_source(tmp_path / "in"), tmp_path / "av1", codec="av1")
    assert "Svt" not in capfd.readouterr().err
    with av.open(str(next(tmp_path.glob("av1/videos/*/*/*.mp4")))) as video:
        assert video.streams.video[0].codec.canonical_name == "av1"
    assert export_dataset(load_source(tmp_path / "av1", true_fps=20), tmp_path / "out").fps == 20
    assert pictures(tmp_path / "out", "top") == list(range(20))


def test_the_objects_pose_is_kept_on_request_from_when_it_is_first_seen(tmp_path):
    write_recording(tmp_path / "in" / "episode_000000", cycles=70, seen_from=3)
    write_recording(tmp_path / "in" / "episode_000001", cycles=70)
    result = export_dataset(load_source(tmp_path / "in"), tmp_path / "out", object_pose=True)
    assert any("Episode 1 is left out: its object was never seen" in note for note in result.notes)
    export_dataset(load_source(tmp_path / "out"), tmp_path / "again", object_pose=True)
    for name in ("out", "again"):
        poses = column(tmp_path / name, "observation.environment_state")
        np.testing.assert_allclose(poses, [[n / 100, 0, 0, 0.8, 0, 0, 0.6] for n in range(3, 20)], atol=1e-6)
    export_dataset(load_source(tmp_path / "in"), tmp_path / "plain")
    with pytest.raises(InputError, match="no poses of an object"):
        export_dataset(load_source(tmp_path / "plain"), tmp_path / "none", object_pose=True)


def test_episodes_are_numbered_without_gaps(tmp_path):
    for number, (success, cameras) in enumerate(
        [(False, ["top"]), (True, []), (True, ["top"]), (True, ["top"])]
    ):
        write_recording(
            tmp_path / "in" / f"episode_{number:06d}", cycles=30, cameras=cameras, success=success
        )
    result = export_dataset(load_source(tmp_path / "in"), tmp_path / "out", successful_only=True)
    assert any("Episode 1 is left out" in note for note in result.notes)
    assert [(e.index, e.metadata["source_episode"]) for e in load_source(tmp_path / "out").episodes] == [
        (0, 2),
        (1, 3),
    ]
    assert column(tmp_path / "out", "index").tolist() == list(range(result.frames))


def test_an_existing_dataset_is_never_overwritten(tmp_path):
    (tmp_path / "precious").write_text("data")
    done = simreal("export", SAMPLES / "trajectory.csv", "--out", tmp_path, expect=2)
    assert "never overwritten" in done.stderr and [path.name for path in tmp_path.iterdir()] == ["precious"]


def test_a_full_disk_keeps_the_finished_episodes(tmp_path):
    time = np.arange(5000) / 30
    path = write_csv(tmp_path / "a.csv", [teleoperated(), (time, motion(time), motion(time - 0.1))])
    done = simreal(
        *("export", path, "--out", tmp_path / "out"),
        expect=2,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000)),
    )
    assert "disk full" in done.stderr
    assert [len(episode.time) for episode in load_source(tmp_path / "out").episodes] == [90]


def test_the_sidecar_sample_opens_and_a_newer_one_is_refused(tmp_path):
    write_lerobot_v2(tmp_path, [teleoperated()])
    sidecar = json.loads((SAMPLES / "dataset-simreal-v1.json").read_text())
    (tmp_path / "meta" / "simreal.json").write_text(json.dumps(sidecar))
    assert load_source(tmp_path).backend == "emulated"
    (tmp_path / "meta" / "simreal.json").write_text(json.dumps(sidecar | {"version": 2}))
    with pytest.raises(InputError, match="newer release"):
        load_source(tmp_path)


READ_WITH_LEROBOT = """
import json, sys
from lerobot.datasets.lerobot_dataset import LeRobotDataset
for root in sys.argv[1:]:
    dataset = LeRobotDataset("local/test", root=root, video_backend="pyav")
    cameras = dataset.meta.camera_keys
    frames = [
        {
            "task": frame["task"],
            "episode": int(frame["episode_index"]),
            "state": frame["observation.state"].tolist(),
            "action": frame["action"].tolist(),
            "red": [round(float(frame[key][0, 24:, 24:].mean()) * 25.5) for key in cameras],
        }
        for frame in (dataset[n] for n in range(len(dataset)))
    ]
    stats = {key: {name: value.shape for name, value in s.items()} for key, s in dataset.meta.stats.items()}
    names = dataset.meta.names["action"]
    print(json.dumps({"fps": dataset.fps, "frames": frames, "stats": stats, "names": names}))
"""


def read_with_lerobot(*roots):
    return [
        json.loads(line) for line in run_lerobot("-c", READ_WITH_LEROBOT, *roots).splitlines()[-len(roots) :]
    ]


@pytest.mark.lerobot
def test_lerobot_reads_frames_task_text_and_video(tmp_path):
    tasks = ["Push the cube", "=Räum auf, bitte", "Push the cube"]
    truths = [
        write_recording(
            tmp_path / "in" / f"episode_{n:06d}", seed=n, cameras=("top", "wrist"), instruction=task
        )
        for n, task in enumerate(tasks)
    ]
    simreal("export", tmp_path / "in", "--out", tmp_path / "out")
    simreal("export", write_csv(tmp_path / "a.csv", [teleoperated(fps=12.5)]), "--out", tmp_path / "plain")
    dataset, plain = read_with_lerobot(tmp_path / "out", tmp_path / "plain")
    assert (plain["fps"], len(plain["frames"])) == (12, 86)
    assert (dataset["fps"], dataset["names"]) == (30, [f"{joint}.pos" for joint in JOINTS])
    assert dataset["stats"]["observation.images.top"]["mean"] == [3, 1, 1]
    assert dataset["stats"]["action"]["q99"] == [6]
    for number, truth in enumerate(truths):
        frames, ticks = [frame for frame in dataset["frames"] if frame["episode"] == number], truth["ticks"]
        assert {frame["task"] for frame in frames} == {tasks[number]}
        assert [frame["red"] for frame in frames] == [[n % 25] * 2 for n in range(len(ticks))]
        np.testing.assert_allclose([f["state"] for f in frames], degrees(truth["position"][ticks]), atol=1e-4)
        np.testing.assert_allclose([f["action"] for f in frames], degrees(truth["goal"][ticks]), atol=1e-4)


MERGE_WITH_LEROBOT = """
import json, sys
import numpy as np
from lerobot.datasets.dataset_tools import merge_datasets
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from lerobot.utils.feature_utils import hw_to_dataset_features
folder, joints = sys.argv[1], dict.fromkeys(sys.argv[2:], float)
features = hw_to_dataset_features(joints, "action")
features |= hw_to_dataset_features(joints | {"top": (48, 64, 3)}, "observation")
own = LeRobotDataset.create("local/own", 30, features, root=f"{folder}/own", robot_type="so_follower")
for _ in range(5):
    state, image = np.zeros(6, np.float32), np.full((48, 64, 3), (240, 120, 40), np.uint8)
    frame = {"action": state, "observation.state": state, "observation.images.top": image}
    own.add_frame(frame | {"task": "Own"})
own.save_episode()
own.finalize()
load = lambda name: LeRobotDataset(f"local/{name}", root=f"{folder}/{name}", video_backend="pyav")
merge_datasets([load("own"), load("ours")], "local/merged", f"{folder}/merged")
red = lambda frame: round(float(frame["observation.images.top"][0, 24:, 24:].mean()) * 25.5)
merged, poses = load("merged"), load("poses")
frames = [[frame["task"], red(frame)] for frame in (merged[n] for n in range(len(merged)))]
print(json.dumps([frames, poses[2]["observation.environment_state"].tolist()]))
"""


@pytest.mark.lerobot
def test_lerobot_merges_an_av1_export_with_its_own_recording_and_reads_poses(tmp_path):
    for name in ("episode_000000", "episode_000001"):
        write_recording(tmp_path / "in" / name, cycles=70, cameras=["top"], instruction="Ours", seen_from=0)
    simreal("export", tmp_path / "in", "--out", tmp_path / "ours", "--codec", "av1")
    done = simreal("export", tmp_path / "in", "--out", tmp_path / "poses", "--object-pose")
    assert "--codec av1" in done.stdout
    printed = run_lerobot("-c", MERGE_WITH_LEROBOT, tmp_path, *(f"{joint}.pos" for joint in JOINTS))
    frames, pose = json.loads(printed.splitlines()[-1])
    assert frames == [["Own", 24]] * 5 + [["Ours", n] for n in range(20)] * 2
    assert pose == pytest.approx([0.02, 0, 0, 0.8, 0, 0, 0.6])


@pytest.mark.lerobot
def test_lerobot_reads_what_a_killed_export_finished(tmp_path):
    for number in range(30):
        write_recording(tmp_path / "in" / f"episode_{number:06d}", cycles=70, cameras=["top"])
    out = tmp_path / "out"
    with subprocess.Popen([*SIMREAL, "export", tmp_path / "in", "--out", out]) as export:
        wait_for((out / "data/chunk-000/file-002.parquet").exists, "three episodes")
        export.kill()
    # The worst instant: every file of an episode is in place, but the totals do not count it yet.
    info = json.loads((out / "meta/info.json").read_text())
    whole = len(list(out.glob("data/*/*.parquet"))) - 1
    info |= {"total_episodes": whole, "total_frames": 20 * whole, "splits": {"train": f"0:{whole}"}}
    (out / "meta/info.json").write_text(json.dumps(info))
    (dataset,) = read_with_lerobot(out)
    assert [frame["red"] for frame in dataset["frames"][: 20 * whole]] == [[n] for n in range(20)] * whole
