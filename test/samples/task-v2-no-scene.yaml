version: 2
name: fold
instruction: Fold the towel in half.
time_limit: 45
stages: [grasped, lifted, folded]
arm_start: {shoulder_pan: 0.2, shoulder_lift: -1.81, elbow_flex: 1.72, wrist_flex: 1.3, wrist_roll: -0.3, gripper: -0.15}
