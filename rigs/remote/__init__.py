"""Devices in another process or on another computer, over ZeroMQ."""

from rigs.remote.agent import Agent
from rigs.remote.client import AgentSettings, connect
from rigs.remote.keys import create_keys
from rigs.remote.process import spawn

__all__ = ["Agent", "AgentSettings", "connect", "create_keys", "spawn"]
