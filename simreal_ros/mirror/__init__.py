"""A bench recovered from demonstrations: the twin, the task, and how often the twin carries the object."""
