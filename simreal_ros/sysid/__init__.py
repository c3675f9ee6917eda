"""System identification: capturing motions, fitting a twin, and scoring its fidelity."""
