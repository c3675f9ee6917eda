# Put a spool on a stand, past a loose block.
#   simreal panel --task examples/stand_task.yaml --policy scripted --seeds 20 --out runs/stand
kind: pick_place
instruction: Put the blue spool on the stand.
time_limit: 9
object: {shape: cylinder, size: [0.028, 0.035], mass: 0.015, colour: royalblue}
start: {x: [0.13, 0.25], y: [0.06, 0.18]}
goal: {position: [0.20, -0.08], height: 0.025}
props:
  stand: {shape: box, size: [0.07, 0.07, 0.025], fixed: true, start: {x: 0.20, y: -0.08}}
  block: {shape: box, size: 0.02, start: {x: [0.16, 0.24], y: [-0.02, 0.0], yaw: [0, 90]}}
