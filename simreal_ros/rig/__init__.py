"""A running arm as policies drive it: the Rig protocol, checks before it moves, and the episode."""
