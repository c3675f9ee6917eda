version: 2
floor: -0.004
floor_geometry:
  zeros: {shoulder_pan: 0.0, shoulder_lift: -0.0335, elbow_flex: -0.0955, wrist_flex: -0.014, wrist_roll: 0.0}
  jaws_meet: -0.1745
  table: 0.0
  revision: 2
trim: {wrist_roll: 1.2}
