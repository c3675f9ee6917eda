"""Which sequences of commands are a fight between senders."""

import pytest

from simreal_ros.nodes.senders import SenderWatch

ARM, GRIPPER = ["shoulder_pan", "elbow_flex"], ["gripper"]


@pytest.mark.parametrize(
    ("commands", "fight"),
    [
        ([("a", (), 0.0), ("a", (), 0.1), ("a", GRIPPER, 0.2)], False),
        ([("a", (), 0.0), ("b", (), 0.1), ("b", (), 0.2)], False),
        ([("a", (), 0.0), ("b", (), 0.1), ("a", (), 5.0)], False),
        ([("a", ARM, 0.0), ("b", GRIPPER, 0.1), ("a", ARM, 0.2), ("b", GRIPPER, 0.3)], False),
        ([("a", (), 0.0), ("b", GRIPPER, 0.1), ("a", (), 0.2)], True),
        ([("a", ARM, 0.0), ("b", (), 0.9), ("a", ARM, 1.0)], True),
    ],
)
def test_only_senders_that_take_turns_on_one_joint_fight(commands, fight):
    watch = SenderWatch()
    assert any(watch.hear(*command) for command in commands) == fight
