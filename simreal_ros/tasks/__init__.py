"""Seeded starts, progress, success and perturbations."""
