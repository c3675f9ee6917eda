version: 1
created: '2025-01-01T00:00:00+00:00'
panel: ..
task: push
task_digest: task
twin: twin-a
twin_fitted: true
hardware_type: emulated
policies: {act: digest, diffusion: digest}
trials: 1
alpha: 0.05
score: progress
stop_early: false
seed: 1
starts: [3]
