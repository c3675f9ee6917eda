import pytest

from simreal_ros import PolicySpec
from simreal_ros.arm.cameras import CameraConfig, camera_name, format_cameras, parse_camera, parse_cameras
from simreal_ros.errors import InputError
from simreal_ros.policies.interface import Announcement
from simreal_ros.rig.checks import Offered, check_rig


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (" Front", "front"),
        ("observation.images.wrist.left", "wrist_left"),
        ("side--view_", "side_view"),
        ("0", "camera_0"),
        ("observation.image", "image"),
    ],
)
def test_a_name_has_one_spelling(text, name):
    assert camera_name(text) == camera_name(name) == name


@pytest.mark.parametrize("text", ["", "..", "a/b", "a,b", "a=b", "<b>", "caméra", "None", "x" * 41])
def test_a_name_that_is_no_safe_topic_or_path_is_refused(text):
    with pytest.raises(InputError, match="cannot name a camera"):
        camera_name(text)


def test_cameras_survive_the_text_that_carries_them():
    url = "http://127.0.0.1:1/video?size=1,2&a=b"
    cameras = (
        parse_camera(f"Side={url}, Size=480x640,rotation=-90,fps=15,mount=wrist"),
        parse_camera("front=my clips/it's.mp4"),
        parse_camera("back"),
    )
    assert cameras[0] == CameraConfig(
        name="side", source=url, size=(480, 640), rotation=270, fps=15, mount="wrist"
    )
    assert parse_cameras(format_cameras(cameras)) == cameras


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0", "needs a name"),
        ("/dev/video0", "needs a name"),
        ("front=0,rotate=90", "Did you mean 'rotation'"),
        ("front=0,rotation=45", "0, 90, 180 or 270"),
        ("front=0,640x480", "size=WxH"),
        ("front=0,fps=nan", "fps should be"),
        ("front=0,fps=5,fps=6", "twice"),
    ],
)
def test_a_mistyped_camera_says_what_is_wrong(text, words):
    with pytest.raises(InputError, match=words):
        parse_camera(text)


def test_the_name_says_whether_a_camera_is_on_the_hand_unless_the_mount_does():
    moving = ["wrist", "left_wrist", "handeye", "gripper_cam", "eye_in_hand", "phone,mount=wrist"]
    fixed = ["top", "front", "screen", "handle", "wrist,mount=fixed"]
    assert [text for text in moving + fixed if parse_camera(text).on_wrist] == moving


def test_policies_use_the_rigs_spelling():
    assert list(Announcement(cameras={"Wrist.left": {}}).cameras) == ["wrist_left"]
    with pytest.raises(InputError, match="is 'front'"):
        PolicySpec(cameras={"Front": (64, 48)})


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("real", "--camera front=SOURCE --camera side=SOURCE"),
        ("emulated", "--camera front --camera side"),
        ("mujoco", "twin draws only top and wrist.*serve --camera front=top"),
    ],
)
def test_a_rig_that_lacks_a_camera_says_how_to_get_it(kind, words):
    spec = PolicySpec(cameras=dict.fromkeys(["front", "side", "wrist"], (64, 48)))
    with pytest.raises(InputError, match=words):
        check_rig(spec, Offered(cameras=dict.fromkeys(["top", "wrist"]), hardware_type=kind))
