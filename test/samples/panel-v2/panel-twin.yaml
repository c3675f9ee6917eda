version: 2
name: stock
credit: The makers' parameters, from TheRobotStudio/SO-ARM100 (Apache-2.0).
settings: {p_gain: 16, i_gain: 0, d_gain: 32, acceleration: 254, gripper_torque_limit: 500,
  gripper_protection_current: 250, gripper_overload_torque: 25}
payload: 0.0
joints:
  shoulder_pan: {delay: 0.0, max_velocity: 10000.0, max_acceleration: 10000000.0,
    dead_band: 0.0, kp: 998.22, kd: 2.731, start_torque: 0.0, max_torque: 3.35, damping: 0.6,
    friction: 0.052, stiction: 0.0, load_friction: 0.0, armature: 0.028}
  shoulder_lift: {delay: 0.0, max_velocity: 10000.0, max_acceleration: 10000000.0,
    dead_band: 0.0, kp: 998.22, kd: 2.731, start_torque: 0.0, max_torque: 3.35, damping: 0.6,
    friction: 0.052, stiction: 0.0, load_friction: 0.0, armature: 0.028}
  elbow_flex: {delay: 0.0, max_velocity: 10000.0, max_acceleration: 10000000.0, dead_band: 0.0,
    kp: 998.22, kd: 2.731, start_torque: 0.0, max_torque: 3.35, damping: 0.6, friction: 0.052,
    stiction: 0.0, load_friction: 0.0, armature: 0.028}
  wrist_flex: {delay: 0.0, max_velocity: 10000.0, max_acceleration: 10000000.0, dead_band: 0.0,
    kp: 998.22, kd: 2.731, start_torque: 0.0, max_torque: 3.35, damping: 0.6, friction: 0.052,
    stiction: 0.0, load_friction: 0.0, armature: 0.028}
  wrist_roll: {delay: 0.0, max_velocity: 10000.0, max_acceleration: 10000000.0, dead_band: 0.0,
    kp: 998.22, kd: 2.731, start_torque: 0.0, max_torque: 3.35, damping: 0.6, friction: 0.052,
    stiction: 0.0, load_friction: 0.0, armature: 0.028}
  gripper: {delay: 0.0, max_velocity: 10000.0, max_acceleration: 10000000.0, dead_band: 0.0,
    kp: 998.22, kd: 2.731, start_torque: 0.0, max_torque: 3.35, damping: 0.6, friction: 0.052,
    stiction: 0.0, load_friction: 0.0, armature: 0.028}
stops:
  shoulder_pan: {lower: -1.91986, upper: 1.91986}
  shoulder_lift: {lower: -1.74533, upper: 1.74533}
  elbow_flex: {lower: -1.69, upper: 1.69}
  wrist_flex: {lower: -1.65806, upper: 1.65806}
  wrist_roll: {lower: -2.74385, upper: 2.84121}
  gripper: {lower: -0.17453, upper: 1.74533}
