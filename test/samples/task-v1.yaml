version: 1
name: sample
kind: pick_place
instruction: Put the spool on the stand.
rewordings: [Set the spool down on the platform.]
time_limit: 9
object: {shape: cylinder, size: [0.028, 0.035], mass: 0.015, friction: 0.7, colour: royalblue, marker: 3}
start: {x: [0.13, 0.25], y: [0.06, 0.18], yaw: [-90, 90]}
goal: {position: [0.20, -0.08], height: 0.025, radius: 0.02, lift: 0.03, colour: "#20a040"}
props:
  stand: {shape: box, size: [0.07, 0.07, 0.025], fixed: true, start: {x: 0.20, y: -0.08}}
