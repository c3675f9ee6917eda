"""The MuJoCo model, servo dynamics, the twin file and rendering."""
