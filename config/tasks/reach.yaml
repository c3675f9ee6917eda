# Lengths are metres from the arm's base: x ahead, y to its left. Yaws are degrees.
version: 1
name: reach
kind: reach
instruction: Hold the gripper above the red cube.
rewordings:
  - Move the gripper above the red cube.
  - Hover over the red block.
  - The block is what matters. Stop your hand over it.
  - Point from overhead at the only loose thing on the table, without touching it.
time_limit: 4
object: {shape: box, size: 0.03, mass: 0.02, friction: 0.6, colour: [0.85, 0.1, 0.1]}
start: {x: [0.12, 0.24], y: [0.08, 0.20], yaw: [-180, 180]}
goal: {height: 0.05, radius: 0.02}
