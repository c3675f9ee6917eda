"""The work of `scripted`, in a class that a panel must treat as a user's: with a deadline on every call."""

from simreal_ros.policies.builtin.scripted import Scripted


class UsersPolicy(Scripted):
    pass
