# Lengths are metres from the arm's base: x ahead, y to its left. Yaws are degrees.
version: 1
name: push
kind: push
instruction: Push the red cube onto the green disk.
rewordings:
  - Push the red cube to the green disk.
  - Slide the red block onto the green circle.
  - The green spot is where the block belongs. Nudge it there.
  - Without lifting it, get the only loose thing on the table onto the mark that has the colour of grass.
time_limit: 10
object: {shape: box, size: 0.03, mass: 0.02, friction: 0.6, colour: [0.85, 0.1, 0.1]}
start: {x: [0.12, 0.24], y: [0.05, 0.17], yaw: [-180, 180]}
goal: {position: [0.20, -0.05], radius: 0.02}
