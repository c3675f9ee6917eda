"""A policy on recorded frames: how it follows the demonstrations, and whether it takes a twin for real."""
