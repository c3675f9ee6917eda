"""Blinded trials of policies on an arm."""
