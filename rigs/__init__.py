"""The devices: displays, stages, cameras and the agents that serve them."""
