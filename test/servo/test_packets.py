"""The codec, against the wire examples of the vendor's SDK and against laws."""

import pytest
import scservo_sdk
from hypothesis import assume, given
from hypothesis import strategies as st

from simreal_ros.errors import InputError
from simreal_ros.servo import packets
from simreal_ros.servo.packets import Packet
from simreal_ros.servo.registers import Register, alarm_kinds

IDS = (1, 2, 3, 4, 5, 6)
# Rich in FF, which is what makes a header out of data.
BYTES = st.one_of(st.just(0xFF), st.integers(0, 255))
PACKETS = st.builds(Packet, st.integers(0, 254), st.integers(0, 255), st.lists(BYTES, max_size=40).map(bytes))
REPLIES = st.lists(st.lists(BYTES, min_size=8, max_size=8).map(bytes), min_size=6, max_size=6).map(
    lambda data: b"".join(packets.encode(id_, 0, each) for id_, each in zip(IDS, data, strict=True))
)


@pytest.mark.parametrize(
    ("packet", "wire"),
    [
        (Packet(1, 0x01, b""), "FF FF 01 02 01 FB"),
        (Packet(1, 0x00, Register.MODEL.encode(777)), "FF FF 01 04 00 09 03 EE"),
        (Packet(1, 0x03, b"\x1f" + Register.HOMING_OFFSET.encode(-1000)), "FF FF 01 05 03 1F E8 0B E4"),
        (Packet(254, 0x82, bytes([56, 2, 1, 2])), "FF FF FE 06 82 38 02 01 02 3C"),
        (Packet(2, 0x20, Register.POSITION.encode(1023)), "FF FF 02 04 20 FF 03 D7"),
    ],
)
def test_known_packets(packet, wire):
    assert packets.encode(*packet) == bytes.fromhex(wire)
    assert packets.split(bytes.fromhex(wire)) == ([packet], b"")


@given(st.lists(PACKETS, max_size=5), st.data())
def test_packets_survive_any_cut_between_two_reads(sent, data):
    stream = b"".join(packets.encode(*packet) for packet in sent)
    cut = data.draw(st.integers(0, len(stream)))
    first, rest = packets.split(stream[:cut])
    second, rest = packets.split(rest + stream[cut:])
    assert (first + second, rest) == (sent, b"")


@given(st.lists(BYTES, max_size=60).map(bytes))
def test_whatever_is_found_in_noise_is_really_there(noise):
    found, rest = packets.split(noise)
    assert all(packets.encode(*packet) in noise for packet in found)
    assert noise.endswith(rest)


@given(REPLIES, st.lists(BYTES, max_size=20).map(bytes), st.lists(BYTES, max_size=20).map(bytes))
def test_replies_are_found_amid_noise(replies, before, after):
    assert packets.find_replies(before + replies + after, IDS, 8) == replies


@given(REPLIES, st.integers(1, 255))
def test_no_changed_byte_gets_through(replies, flip):
    for at in range(len(replies)):
        damaged = replies[:at] + bytes([replies[at] ^ flip]) + replies[at + 1 :]
        assert packets.find_replies(damaged, IDS, 8) is None


@given(REPLIES)
def test_no_dropped_byte_gets_through(replies):
    for at in range(len(replies)):
        assert packets.find_replies(replies[:at] + replies[at + 1 :], IDS, 8) is None


def test_a_dropped_ff_fools_the_checksum_but_not_the_framing():
    replies = packets.encode(1, 0, Register.POSITION.encode(0x07FF)) + packets.encode(2, 0, b"\0\x08")
    damaged = replies[:5] + replies[6:]
    assert Register.POSITION.decode(packets.split(damaged)[0][0].data, 56) != 0x07FF
    assert packets.find_replies(damaged + b"\xff", (1, 2), 2) is None


@given(st.sampled_from(Register), st.data())
def test_values_round_trip_and_agree_with_the_sdk(register, data):
    value = data.draw(st.integers(-register.largest if register.sign else 0, register.largest))
    encoded = register.encode(value)
    assert register.decode(encoded, register.address) == value
    if register.sign:
        assert int.from_bytes(encoded, "little") == scservo_sdk.SCS_TOSCS(
            value, register.sign.bit_length() - 1
        )


@given(st.sampled_from(Register), st.one_of(st.integers(-70_000, 70_000), st.floats()))
def test_what_a_register_cannot_hold_is_refused(register, value):
    assume(isinstance(value, float) or abs(value) > register.largest or (value < 0 and not register.sign))
    with pytest.raises(InputError, match=register.name.lower()):
        register.encode(value)


@given(st.integers(0, 255))
def test_each_alarm_bit_has_a_name_of_its_own(error):
    assert sum(kind.bit for kind in alarm_kinds(error)) == error
