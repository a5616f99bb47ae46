import hashlib
import json
import struct

import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st

from rigs.errors import SettingsError
from rigs.pose import Pose
from rigs.protocols import AxisLimits, Limits
from rigs.remote import wire
from tests.rigs.remote.fake_devices import FakeCamera

finite = st.floats(allow_nan=False, allow_infinity=False)
calls = st.builds(
    wire.Call,
    sender=st.builds(wire.Sender),
    expires_s=finite,
    pose=st.none() | st.builds(Pose, finite, finite, finite),
)
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=4,
)


def sealed(header, version=wire.VERSION):
    body = struct.pack(">4sHI", b"NMRK", version, len(header)) + header
    return body + hashlib.sha256(body).digest()


@given(calls, st.binary(), st.data())
def test_a_message_arrives_whole_or_not_at_all(call, payload, data):
    packed = wire.pack(call, [payload])
    assert wire.unpack([packed]) == (call, payload)
    at = data.draw(st.integers(0, len(packed) - 1))
    flipped = packed[:at] + bytes([packed[at] ^ 1]) + packed[at + 1 :]
    for frames in ([flipped], [packed[:at]], [packed, b""], []):
        with pytest.raises(wire.MalformedMessage):
            wire.unpack(frames)


@given(calls, st.sampled_from(sorted(wire.Call.model_fields)), anything)
def test_a_header_with_any_value_in_it_is_valid_or_malformed(call, key, value):
    try:
        message, _ = wire.unpack([sealed(json.dumps(call.model_dump() | {key: value}).encode())])
    except wire.MalformedMessage:
        return
    assert wire.unpack([wire.pack(message)])[0] == message


def test_an_agent_ignores_malformed_messages_and_reports_its_version(network):
    agent = network.serve("camera", FakeCamera)
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.connect(agent.address)
        for frames in ([b""], [b"a", b"b"], [sealed(b"[" * 9999)], [sealed(b"{}", version=2)]):
            socket.send_multipart(frames)
        assert socket.poll(20_000)
        assert isinstance(wire.unpack(socket.recv_multipart())[0], wire.Status)
    assert network.connect("camera", agent.address).open().route == "probe"


def test_a_controller_names_both_versions(network):
    relay = network.relay(network.serve("camera", FakeCamera))
    relay.rule = lambda message, data: sealed(b"{}", 7) if message.type == "status" else data
    with pytest.raises(SettingsError, match="version 7, and this computer version 1"):
        network.connect("camera", relay.address).open()


def test_only_the_gimbal_that_the_first_release_lacks_is_sent():
    axes = [AxisLimits(0, 1)] * 3
    usual, other = Limits(*axes), Limits(*axes, gimbal="cradle-on-turntable")
    assert b"gimbal" not in wire.pack(wire.Status(boot="b", clock_s=0, limits=usual))
    assert b"cradle-on-turntable" in wire.pack(wire.Status(boot="b", clock_s=0, limits=other))
