"""The Policy protocol, the policy loop, and built-in and remote policies."""
