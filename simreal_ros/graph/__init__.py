"""Which nodes run with which parameters, and how they are started.

Launch files import this package under ROS's own Python, so it uses the standard library alone.
"""
