version: 2
cameras:
  front:
    size: [640, 480]
    focal: [570.0, 572.3]
    centre: [326.0, 233.0]
    distortion: [-0.12, 0.05, 0.0005, -0.0005, 0.0]
    position: [0.45, 0.16, 0.44]
    quaternion: [0.15614, -0.46981, -0.82451, 0.27403]
    lag: 0.04
  hand:
    mount: wrist
    size: [320, 240]
    focal: [190.0, 188.0]
    centre: [161.0, 118.0]
    fisheye: true
    distortion: [-0.03, 0.004, 0.0, 0.0]
    position: [-0.06, 0.055, 0.008]
    quaternion: [0.68819, 0.16246, 0.68819, -0.16246]
    lag: 0.06
backgrounds:
  front: [bench-v1.photograph.png]
colour_maps:
  hand:
  - [0.02, 1.1, 0, 0, -0.15, 0, 0, 0, 0, 0]
  - [0.02, 0, 1.0, 0, 0, -0.1, 0, 0, 0, 0]
  - [0.0, 0, 0, 0.9, 0, 0, 0, 0, 0, 0]
colours:
  plastic: white
  moving_jaw: orange
  object: [0.75, 0.2, 0.12]
textures:
  table: bench-v1.photograph.png
