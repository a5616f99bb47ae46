import threading
from contextlib import ExitStack

import pytest

from rigs import remote
from rigs.contract import Assistant
from rigs.drivers import Context
from tests.rigs.remote.relay import Relay


class Network:
    """Agents on threads, their controllers and relays. All of it is closed after the test."""

    def __init__(self, stack):
        self._stack = stack

    def serve(self, kind, build, address="tcp://127.0.0.1:0", **options):
        agent = remote.Agent(address, **options)

        def remember(context):
            agent.device = build(context)
            return agent.device

        agent.add(kind, "probe", remember)
        thread = threading.Thread(target=agent.serve, daemon=True)
        thread.start()
        agent.end = lambda: (agent.stop(), thread.join())
        self._stack.callback(agent.end)
        return agent

    def connect(self, kind, address, context=None, **options):
        context = context or Context("probe", Assistant())
        device = remote.connect(kind, address, context, **{"device": "probe"} | options)
        self._stack.callback(device.close)
        return device

    def relay(self, agent):
        relay = Relay(agent.address)
        self._stack.callback(relay.close)
        return relay


@pytest.fixture
def network():
    with ExitStack() as stack:
        yield Network(stack)
