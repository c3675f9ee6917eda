version: 1
home: {shoulder_pan: 0.0, shoulder_lift: -0.8, elbow_flex: 0.5, wrist_flex: 1.3, wrist_roll: 0.0, gripper: 0.3}
rest: {shoulder_pan: 0.0, shoulder_lift: -1.8, elbow_flex: 1.6, wrist_flex: 1.1, wrist_roll: 0.0, gripper: -0.1}
floor: -0.012
trim: {elbow_flex: 0.05}
