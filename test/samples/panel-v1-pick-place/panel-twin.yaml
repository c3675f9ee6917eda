version: 1
name: default
credit: Fitted to recordings by Ghosty2003/Techin517 (commit 3d659b1, Apache-2.0)
  of two SO-101 arms.
method: bayes
fitted_on:
- {source: two-arm-desk, arm: right, episodes: 0-39, seconds: 967.83, fingerprints: c7099c65
    8f6e526a d82f3619 10973012 60ff6691 e263adc2 e25d28b2 742dc707 405e9fe5 8d6a5670
    ad1c58dc 406f4e0f 9af51278 f5503243 f5f2c4a0 2cdba16c d32b5dd6 4d7e906f 777b6985
    cde65a1a 761aadb5 05ffbec0 ddc76fe7 69fe16cb 41bf24a1 81902a5a 7d40e115 1ce3fd38
    e5a86198 3645f184 866fabb6 0e9ecbd4 70353cc8 c2f4a00e a5ecbbbd 67b6120c 2f007596
    fc96944f 774fe5d1 4ec1d2c6}
- {source: two-arm-desk, arm: left, episodes: 0-39, seconds: 967.83, fingerprints: 96685b85
    8bef82eb 3c8c7389 53253e3b 9f004872 019580c6 9ab9ae09 bf3679dc 0bdc3db3 df4d17a5
    309b7ee4 34a24827 61593447 07bea402 33aec570 fb5aa67d 75a6a6fb 55cb25a9 af01c334
    85fa66ae a23baeed 1a397649 4cc29929 6044b918 240a6179 7ac81f9c c8b0f8e3 972ae48a
    5b433484 bdf5ad8c 322b415f 7e28f75b a42ef48a b6d074ee f69f4482 f55e9f3e 48f96084
    79d17003 b49f7468 702a7a47}
settings: {p_gain: 16, i_gain: 0, d_gain: 32, acceleration: 254, gripper_torque_limit: 500,
  gripper_protection_current: 250, gripper_overload_torque: 25}
payload: 0.029289
payload_uncertainty: 0.02
joints:
  shoulder_pan: {delay: 0.031894, max_velocity: 4.6487, max_acceleration: 41.87, dead_band: 0.0040809,
    kp: 14.092, kd: 0.77429, start_torque: 0.19191, max_torque: 3.4318, damping: 0.77983,
    friction: 0.26639, stiction: 0.049364, load_friction: 0.44782, armature: 0.010278}
  shoulder_lift: {delay: 0.023297, max_velocity: 4.6812, max_acceleration: 34.803,
    dead_band: 0.003355, kp: 13.683, kd: 0.47972, start_torque: 0.15505, max_torque: 2.259,
    damping: 0.64751, friction: 0.20151, stiction: 0.14513, load_friction: 0.30848,
    armature: 0.0068057}
  elbow_flex: {delay: 0.02654, max_velocity: 4.7412, max_acceleration: 37.529, dead_band: 0.0054043,
    kp: 14.725, kd: 0.63127, start_torque: 0.22264, max_torque: 3.1621, damping: 0.66922,
    friction: 0.14225, stiction: 0.034781, load_friction: 0.65018, armature: 0.006539}
  wrist_flex: {delay: 0.027574, max_velocity: 4.6804, max_acceleration: 44.588, dead_band: 0.0039276,
    kp: 14.271, kd: 0.54992, start_torque: 0.1846, max_torque: 3.0248, damping: 0.75341,
    friction: 0.16159, stiction: 0.091402, load_friction: 0.44063, armature: 0.010874}
  wrist_roll: {delay: 0.025799, max_velocity: 4.662, max_acceleration: 38.934, dead_band: 0.0044155,
    kp: 14.291, kd: 0.52553, start_torque: 0.18699, max_torque: 3.0497, damping: 0.74408,
    friction: 0.1891, stiction: 0.10205, load_friction: 0.44783, armature: 0.010463}
  gripper: {delay: 0.029569, max_velocity: 4.6022, max_acceleration: 35.477, dead_band: 0.0043584,
    kp: 13.8, kd: 0.56174, start_torque: 0.17614, max_torque: 3.4456, damping: 0.55282,
    friction: 0.26407, stiction: 0.16518, load_friction: 0.44642, armature: 0.007724}
uncertainty:
  shoulder_pan: {delay: 0.005, max_velocity: 0.46487, max_acceleration: 6.2805, dead_band: 0.0005,
    kp: 3.523, kd: 0.206, start_torque: 0.050004, max_torque: 0.92403, damping: 0.22736,
    friction: 0.10763, stiction: 0.030767, load_friction: 0.07, armature: 0.0036339}
  shoulder_lift: {delay: 0.005, max_velocity: 0.46812, max_acceleration: 5.2205, dead_band: 0.0005,
    kp: 3.4208, kd: 0.13807, start_torque: 0.041107, max_torque: 0.60826, damping: 0.18878,
    friction: 0.096324, stiction: 0.045445, load_friction: 0.07, armature: 0.0024062}
  elbow_flex: {delay: 0.005, max_velocity: 0.47412, max_acceleration: 5.6294, dead_band: 0.0005,
    kp: 3.6812, kd: 0.17415, start_torque: 0.057574, max_torque: 0.85141, damping: 0.19511,
    friction: 0.095238, stiction: 0.030707, load_friction: 0.07, armature: 0.0023119}
  wrist_flex: {delay: 0.005, max_velocity: 0.46804, max_acceleration: 6.6882, dead_band: 0.0005,
    kp: 3.5678, kd: 0.15489, start_torque: 0.048306, max_torque: 0.81446, damping: 0.21965,
    friction: 0.094677, stiction: 0.036562, load_friction: 0.07, armature: 0.0038445}
  wrist_roll: {delay: 0.005, max_velocity: 0.4662, max_acceleration: 5.8402, dead_band: 0.0005,
    kp: 3.5727, kd: 0.14956, start_torque: 0.048883, max_torque: 0.82116, damping: 0.21694,
    friction: 0.097913, stiction: 0.038312, load_friction: 0.07, armature: 0.0036993}
  gripper: {delay: 0.005, max_velocity: 0.46022, max_acceleration: 5.3216, dead_band: 0.0005,
    kp: 3.45, kd: 0.15647, start_torque: 0.046147, max_torque: 0.92774, damping: 0.16117,
    friction: 0.1059, stiction: 0.049668, load_friction: 0.07, armature: 0.0027308}
