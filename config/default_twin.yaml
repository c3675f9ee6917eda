version: 1
name: default
payload: 0.05
joints:
  shoulder_pan: {delay: 0.018, max_velocity: 4.5, max_acceleration: 37, dead_band: 0.0015, kp: 16, kd: 0.45, start_torque: 0.09, max_torque: 3.2, damping: 0.8, friction: 0.13, stiction: 0.04, motor_friction: 0.1, load_friction: 0.25, armature: 0.018}
  shoulder_lift: {delay: 0.018, max_velocity: 4.5, max_acceleration: 37, dead_band: 0.0015, kp: 16, kd: 0.45, start_torque: 0.09, max_torque: 3.2, damping: 0.8, friction: 0.13, stiction: 0.04, motor_friction: 0.1, load_friction: 0.25, armature: 0.018}
  elbow_flex: {delay: 0.018, max_velocity: 4.5, max_acceleration: 37, dead_band: 0.0015, kp: 16, kd: 0.45, start_torque: 0.09, max_torque: 3.2, damping: 0.8, friction: 0.13, stiction: 0.04, motor_friction: 0.1, load_friction: 0.25, armature: 0.018}
  wrist_flex: {delay: 0.018, max_velocity: 4.5, max_acceleration: 37, dead_band: 0.0015, kp: 16, kd: 0.45, start_torque: 0.09, max_torque: 3.2, damping: 0.8, friction: 0.13, stiction: 0.04, motor_friction: 0.1, load_friction: 0.25, armature: 0.018}
  wrist_roll: {delay: 0.018, max_velocity: 4.5, max_acceleration: 37, dead_band: 0.0015, kp: 16, kd: 0.45, start_torque: 0.09, max_torque: 3.2, damping: 0.8, friction: 0.13, stiction: 0.04, motor_friction: 0.1, load_friction: 0.25, armature: 0.018}
  gripper: {delay: 0.018, max_velocity: 4.5, max_acceleration: 37, dead_band: 0.0015, kp: 16, kd: 0.45, start_torque: 0.09, max_torque: 3.2, damping: 0.8, friction: 0.13, stiction: 0.04, motor_friction: 0.1, load_friction: 0.25, armature: 0.018}
