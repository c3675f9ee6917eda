version: 2
name: sample
kind: pick_place
instruction: Drop the block into the bin.
time_limit: 20
stages: [reached, grasped, lifted, placed]
arm_start: [0.0, -1.81, 1.68, 1.04, 0.0, -0.15]
object: {shape: box, size: [0.04, 0.02, 0.02], colour: orange}
start: {x: [0.15, 0.25], y: [0.07, 0.17]}
goal: {inside: bin, lift: 0.04}
props:
  bin: {shape: open_box, size: [0.12, 0.16, 0.07], fixed: true, start: {x: [0.24, 0.3], y: -0.15, yaw: [-20, 20]}}
  dish: {shape: bowl, size: [0.08, 0.03], colour: white, start: {x: 0.34, y: 0.05}}
