# The emulated arm's profile, as `simreal calibrate` would record it.
version: 2
rest: {shoulder_pan: 0.0, shoulder_lift: -1.81, elbow_flex: 1.69, wrist_flex: 1.04, wrist_roll: 0.0, gripper: -0.15}
floor: 0.0
floor_geometry: {}  # the default
