version: 2
created: '2026-12-26T13:27:27+00:00'
panel: null
study:
  directory: /data
  task: ''
  has_scene: false
  dataset:
    path: /data/cubes
    options: {}
    digest: acb419df20f3
    cameras: [front, side]
    starts: [0, 1, 2, 3, 4]
  cameras: ['front,size=64x48,fps=30', 'side,size=48x64,fps=30', 'wrist,size=32x32,fps=30']
  options: {execution: sync, horizon: null, prefetch: 0.5, blend: 0.3, deadline: null,
    latency: 0.0}
task: cubes
task_digest: d0aea17cceb3
twin: ''
twin_fitted: false
hardware_type: emulated
policies: {hold: 70eaa57d78f65b9a, sweep: a09df86e6d0eec06}
checkpoints: {}
trials: 6
alpha: 0.05
score: progress
stop_early: false
seed: 1
race:
  budget: 12
  margin: 0.0
  joined: {}
  left_out: {}
starts: [1772497161, 713527762, 1970752672, 1714158227, 630844113, 207419915]
