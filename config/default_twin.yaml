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
payload: 0.027765
payload_uncertainty: 0.02
joints:
  shoulder_pan: {delay: 0.040837, max_velocity: 4.2472, max_acceleration: 42.889,
    dead_band: 0.0030468, kp: 16.78, kd: 2.1786, start_torque: 0.17438, max_torque: 3.7992,
    damping: 0.84887, friction: 0.30202, stiction: 0.074316, load_friction: 0.44756,
    armature: 0.056271}
  shoulder_lift: {delay: 0.027373, max_velocity: 3.5422, max_acceleration: 38.239,
    dead_band: 0.0013644, kp: 13.317, kd: 0.43774, start_torque: 0.11689, max_torque: 2.1614,
    damping: 0.64369, friction: 0.15646, stiction: 0.18954, load_friction: 0.30898,
    armature: 0.0024383}
  elbow_flex: {delay: 0.023762, max_velocity: 4.9432, max_acceleration: 36.427, dead_band: 0.006728,
    kp: 14.525, kd: 0.60129, start_torque: 0.29879, max_torque: 3.6639, damping: 0.70595,
    friction: 0.13429, stiction: 0.0, load_friction: 0.79268, armature: 0.011253}
  wrist_flex: {delay: 0.025282, max_velocity: 3.8272, max_acceleration: 45.661, dead_band: 0.0026585,
    kp: 14.225, kd: 0.59896, start_torque: 0.15924, max_torque: 3.1885, damping: 0.8106,
    friction: 0.15245, stiction: 0.094813, load_friction: 0.42684, armature: 0.018741}
  wrist_roll: {delay: 0.023302, max_velocity: 3.8264, max_acceleration: 39.604, dead_band: 0.0052284,
    kp: 14.707, kd: 0.6295, start_torque: 0.16643, max_torque: 3.6302, damping: 0.83032,
    friction: 0.15422, stiction: 0.10929, load_friction: 0.44172, armature: 0.020772}
  gripper: {delay: 0.022923, max_velocity: 3.5116, max_acceleration: 30.28, dead_band: 0.0042773,
    kp: 14.66, kd: 1.2233, start_torque: 0.11564, max_torque: 5.8559, damping: 0.94625,
    friction: 0.0, stiction: 0.46131, load_friction: 0.43003, armature: 0.063183}
uncertainty:
  shoulder_pan: {delay: 0.005, max_velocity: 0.42472, max_acceleration: 6.4334, dead_band: 0.001,
    kp: 4.1949, kd: 0.56094, start_torque: 0.055017, max_torque: 1.1076, damping: 0.24748,
    friction: 0.12585, stiction: 0.053658, load_friction: 0.1, armature: 0.026543}
  shoulder_lift: {delay: 0.005, max_velocity: 0.35422, max_acceleration: 5.7358, dead_band: 0.001,
    kp: 3.3292, kd: 0.15273, start_torque: 0.039538, max_torque: 0.63016, damping: 0.18767,
    friction: 0.08896, stiction: 0.061978, load_friction: 0.1, armature: 0.0011501}
  elbow_flex: {delay: 0.005, max_velocity: 0.49432, max_acceleration: 5.4641, dead_band: 0.001,
    kp: 3.6312, kd: 0.19, start_torque: 0.080147, max_torque: 1.0682, damping: 0.20582,
    friction: 0.093392, stiction: 0.043575, load_friction: 0.1, armature: 0.0053081}
  wrist_flex: {delay: 0.005, max_velocity: 0.38272, max_acceleration: 6.8492, dead_band: 0.001,
    kp: 3.5563, kd: 0.18808, start_torque: 0.04893, max_torque: 0.9296, damping: 0.23633,
    friction: 0.093473, stiction: 0.048816, load_friction: 0.1, armature: 0.0088399}
  wrist_roll: {delay: 0.005, max_velocity: 0.38264, max_acceleration: 5.9405, dead_band: 0.001,
    kp: 3.6768, kd: 0.19649, start_torque: 0.050954, max_torque: 1.0584, damping: 0.24208,
    friction: 0.096298, stiction: 0.051896, load_friction: 0.1, armature: 0.0097983}
  gripper: {delay: 0.005, max_velocity: 0.35116, max_acceleration: 4.5421, dead_band: 0.001,
    kp: 3.6649, kd: 0.32755, start_torque: 0.041175, max_torque: 1.7073, damping: 0.27588,
    friction: 0.087958, stiction: 0.12343, load_friction: 0.1, armature: 0.029803}
