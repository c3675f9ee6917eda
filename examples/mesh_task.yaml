# Carry a mesh, which was drawn in millimetres.
#   simreal panel --task examples/mesh_task.yaml --policy scripted --seeds 20 --out runs/mesh
kind: pick_place
instruction: Put the roof on the green disk.
time_limit: 9
object: {shape: mesh, file: roof.obj, scale: 0.001, colour: "#d55e00"}
start: {x: [0.12, 0.24], y: [0.05, 0.17]}
goal: {position: [0.20, -0.05]}
