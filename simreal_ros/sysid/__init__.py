"""Excitation, fitting and fidelity."""
