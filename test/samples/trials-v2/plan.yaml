version: 2
created: '2026-12-26T12:29:34+00:00'
panel: ..
task: reach
task_digest: dfa614797d8a
twin: 3ce1c59ff83ad4db
twin_fitted: false
hardware_type: mujoco
policies: {scripted: 544b60c368363d59, 'scripted:skill=0.3': 0bd3e26fd8d86858, hold: 70eaa57d78f65b9a,
  'scripted:skill=0.7': a5f56c46821a8322}
checkpoints: {}
trials: 4
alpha: 0.05
score: progress
stop_early: false
seed: 1
race:
  budget: 10
  margin: 0.0
  joined: {'scripted:skill=0.7': 3}
  left_out: {sweep: a09df86e6d0eec06}
starts: [110, 114, 127, 134]
