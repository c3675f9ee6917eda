# Lengths are metres from the arm's base: x ahead, y to its left. Yaws are degrees.
version: 1
name: pick_place
kind: pick_place
instruction: Pick up the red cube and put it on the green disk.
rewordings:
  - Pick up the red cube and place it on the green disk.
  - Put the red block on the green circle.
  - The green spot is where the block belongs. Carry it there.
  - Lift the only loose thing on the table over to the mark that has the colour of grass.
time_limit: 9
object: {shape: box, size: 0.03, mass: 0.02, friction: 0.6, colour: [0.85, 0.1, 0.1]}
start: {x: [0.12, 0.24], y: [0.05, 0.17], yaw: [-180, 180]}
goal: {position: [0.20, -0.05], radius: 0.02, lift: 0.03}
