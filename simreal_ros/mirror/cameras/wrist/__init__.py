"""A camera on the wrist, from how the scene moves in its pictures and where the jaws stand in them."""
