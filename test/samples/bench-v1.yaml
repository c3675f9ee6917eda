version: 1
camera:
  size: [640, 480]
  focal: [570.0, 572.3]
  centre: [326.0, 233.0]
  distortion: [-0.12, 0.05, 0.0005, -0.0005, 0.0]
  position: [0.45, 0.16, 0.44]
  quaternion: [0.15614, -0.46981, -0.82451, 0.27403]
photograph: bench-v1.photograph.png
colours:
  plastic: white
  object: [0.75, 0.2, 0.12]
textures:
  table: bench-v1.photograph.png
