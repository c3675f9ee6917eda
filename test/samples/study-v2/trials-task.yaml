version: 2
name: cubes
instruction: Stack the cubes
time_limit: 2.0
stages: [grasped, lifted, placed]
arm_start: {shoulder_pan: 0.15, shoulder_lift: -0.9, elbow_flex: 0.449, wrist_flex: 1.45,
  wrist_roll: 0.2, gripper: 0.3}
