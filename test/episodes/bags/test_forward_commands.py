import numpy as np

from simreal_ros.episodes.bags import messages
from simreal_ros.episodes.bags.forward_commands import ForwardCommands


def test_copies_come_at_50_hz_until_a_node_sends_its_own():
    forward = ForwardCommands()
    applied = [
        messages.encode_joint_state(stamp, np.full(6, stamp / 1e9)) for stamp in range(0, 10**9, 7_000_000)
    ]
    copies = list(filter(None, map(forward.copy, applied)))
    assert len(copies) == 50 and all(map(messages.is_applied_copy, copies))
    assert messages.decode(messages.FLOAT_ARRAY, copies[1]).data.tolist() == [0.021] * 6
    forward.sent_by_another = True
    assert not any(map(forward.copy, applied))
