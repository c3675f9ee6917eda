"""Small sources in each format, with known contents."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION, Calibration
from simreal_ros.arm.joints import JOINTS
from simreal_ros.episodes.bags import messages
from simreal_ros.episodes.bags.writer import BagWriter
from simreal_ros.tables import write_table

COLUMNS = ["episode", "time", *(f"{j}.cmd" for j in JOINTS), *(f"{j}.pos" for j in JOINTS)]
EPOCH_NS = 1_700_000_000 * 10**9


def calibration_with(spans):
    joints = []
    for joint, span in zip(DEFAULT_CALIBRATION.joints, spans, strict=True):
        low = 1750 if joint.id == 6 else (4096 - span) // 2
        joints.append(joint.model_copy(update={"range_min": low, "range_max": low + span}))
    return Calibration(tuple(joints))


FOLLOWER = calibration_with([2679, 2377, 2206, 2361, 4095, 1508])
LEADER = calibration_with([2702, 2380, 2202, 2285, 4095, 1208])
OFF_CENTRE = Calibration(
    tuple(
        joint.model_copy(update={"range_min": joint.range_min + shift, "range_max": joint.range_max + shift})
        for joint, shift in zip(FOLLOWER.joints, (30, -20, -80, 10, 0, 200), strict=True)
    )
)
"""The follower's spans, with middles away from tick 2048, as real arms have them."""


def motion(time, seed=0):
    """Smooth angles in radians, well within every range."""
    rng = np.random.default_rng(seed)
    waves = np.sin(np.asarray(time)[:, None] * rng.uniform(1, 3, 6) + rng.uniform(0, 6, 6))
    return np.array([0, -0.4, 0.3, 0.6, 0, 0.6]) + 0.7 * waves


def teleoperated(frames=90, seed=0, fps=30):
    """Times, commands on a leader's ticks, and the follower's positions a little behind, on its own."""
    time = np.arange(frames) / fps
    return time, LEADER.quantise(motion(time, seed)), FOLLOWER.quantise(motion(time - 0.1, seed))


def write_csv(path, episodes, columns=COLUMNS):
    """``episodes`` has times, commands and positions, in any unit."""
    rows = [
        [index, *row] for index, episode in enumerate(episodes) for row in np.column_stack(episode).tolist()
    ]
    write_table(path, columns, rows)
    return path


def write_lerobot_v2(root, episodes, *, names=JOINTS, version="v2.1", features=None, columns=None):
    """One parquet file an episode, and JSON lines in ``meta``."""
    (root / "meta").mkdir(parents=True)
    (root / "data" / "chunk-000").mkdir(parents=True)
    for index, (time, command, position) in enumerate(episodes):
        table = {
            "action": pa.array(command.tolist(), pa.list_(pa.float32())),
            "observation.state": pa.array(position.tolist(), pa.list_(pa.float32())),
            "timestamp": time.astype(np.float32),
            "frame_index": np.arange(len(time)),
            "episode_index": np.full(len(time), index),
            "task_index": np.zeros(len(time), int),
        }
        path = root / "data" / "chunk-000" / f"episode_{index:06d}.parquet"
        pq.write_table(pa.table(table | (columns or {})), path)
    joints = {"dtype": "float32", "shape": [episodes[0][1].shape[1]], "names": names}
    info = {
        "codebase_version": version,
        "fps": 30,
        "robot_type": "so100",
        "video_path": "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4",
        "features": {"action": joints, "observation.state": joints, **(features or {})},
    }
    (root / "meta" / "info.json").write_text(json.dumps(info))
    (root / "meta" / "tasks.jsonl").write_text('{"task_index": 0, "task": "Stack the cubes"}\n')
    return root


def float_array(values):
    types = messages.typestore().types
    layout = types["std_msgs/msg/MultiArrayLayout"]([], 0)
    message = types[messages.FLOAT_ARRAY](layout, np.array(values, dtype=float))
    return messages.typestore().serialize_cdr(message, messages.FLOAT_ARRAY)


def write_foreign_bag(folder, records, storage="sqlite3", compression=None):
    """A bag that our writer had no hand in. A record is a topic, a type, a log time and CDR bytes."""
    writer = Writer(folder, version=8, storage_plugin=StoragePlugin[storage.upper()])
    if compression:
        writer.set_compression(CompressionMode[compression.upper()], CompressionFormat.ZSTD)
    with writer:
        connections = {}
        for topic, type_name, log_time, data in sorted(records, key=lambda record: record[2]):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, type_name, typestore=messages.typestore())
            writer.write(connections[topic], log_time, data)
    return folder


def picture(number, size=(64, 48)):
    """Redder with each number up to 24, and a white top left corner."""
    image = np.full((size[1], size[0], 3), (10 * (number % 25), 120, 40), np.uint8)
    image[:16, :16] = 255
    return image


def picture_number(image):
    return round(float(np.mean(image[24:, 24:, 0])) / 10)


def write_recording(
    folder, *, seed=0, cycles=150, namespaces=("",), cameras=(), skip=(), seen_from=np.inf, **metadata
):
    """As our recorder writes: states at 100 Hz, and a policy at 30 Hz whose commands echo their stamps.

    ``skip`` has pairs of a camera, or ``policy``, and the number of a frame that it drops. From frame
    ``seen_from`` on, an object is seen at an x of 1 cm for each frame.
    """
    time = np.arange(cycles) / 100
    stamps = EPOCH_NS + np.arange(cycles) * 10**7
    position, goal = FOLLOWER.quantise(motion(time - 0.1, seed)), motion(time, seed)
    ticks = np.arange(1, cycles * 3 // 10) * 10 // 3
    stated = {"backend": "emulated", "rate": 30, "calibration": FOLLOWER.to_dict(), **metadata}
    with BagWriter(folder, stated) as bag:
        for base in namespaces:

            def joints(topic, stamp, values, base=base):
                data = messages.encode_joint_state(stamp, values)
                bag.write(f"{base}/follower/{topic}", messages.JOINT_STATE, stamp + 300_000, data)

            for stamp, measured, wanted in zip(stamps, position, goal, strict=True):
                joints("joint_states", stamp, measured + 0.01 * (base == "/sim"))
                joints("applied_commands", stamp + 10**6, 0.99 * wanted)
            for number, tick in enumerate(ticks):
                if ("policy", number) not in skip:
                    joints("joint_commands", stamps[tick], goal[tick])
                if number >= seen_from:
                    data = messages.encode_pose(stamps[tick] - 10**6, [number / 100, 0, 0, 0.8, 0, 0, 0.6])
                    bag.write(f"{base}/scene/object_pose", messages.POSE, stamps[tick], data)
                for camera in (camera for camera in cameras if (camera, number) not in skip):
                    stamp = stamps[tick] - 4 * 10**6
                    topic = f"{base}/{messages.CAMERA_TOPICS[camera]}/compressed"
                    bag.write(
                        topic, messages.COMPRESSED_IMAGE, stamp, messages.encode_image(stamp, picture(number))
                    )
    return {"time": time, "position": position, "goal": goal, "ticks": ticks}
