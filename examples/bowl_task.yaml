# Put a cube into a bowl that stands somewhere else each time. Both the twin and an operator score its stages.
#   simreal panel --task examples/bowl_task.yaml --policy scripted --seeds 20 --out runs/bowl
kind: pick_place
instruction: Put the red cube in the bowl.
time_limit: 12
stages: [reached, grasped, lifted, placed]
object: {shape: box, size: 0.03}
start: {x: [0.14, 0.24], y: [0.06, 0.17]}
goal: {inside: bowl}
props:
  bowl: {shape: bowl, size: [0.12, 0.045], mass: 0.15, colour: steelblue, start: {x: [0.18, 0.24], y: [-0.14, -0.08]}}
