<?xml version="1.0"?>
<!-- Written by `python -m simreal_ros.twin.descriptions` from simreal_ros/arm/links.py: edit that.
     Frames and inertias are from TheRobotStudio/SO-ARM100 (Apache-2.0). -->
<robot name="so101">
  <material name="plastic">
    <color rgba="1 0.82 0.12 1" />
  </material>
  <material name="servo">
    <color rgba="0.1 0.1 0.1 1" />
  </material>
  <link name="base_link">
    <inertial>
      <origin xyz="0.0137179 -5.1971e-05 0.0334843" rpy="0 0 0" />
      <mass value="0.147" />
      <inertia ixx="0.000114686" iyy="0.000136117" izz="0.000130364" ixy="-4.59787e-07" ixz="4.97151e-06" iyz="9.75275e-08" />
    </inertial>
    <visual>
      <origin xyz="0 0 0.0062" rpy="0 0 0" />
      <geometry>
        <box size="0.044 0.086 0.0172" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="0.036 0.032 0.0063" rpy="0 0 -0.41887902" />
      <geometry>
        <box size="0.054 0.026 0.0174" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="0.036 -0.032 0.0063" rpy="0 0 0.41887902" />
      <geometry>
        <box size="0.054 0.026 0.0174" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="0.01 0.038 0.0061" rpy="0 0 0.488692191" />
      <geometry>
        <box size="0.032 0.022 0.017" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="0.01 -0.038 0.0061" rpy="0 0 -0.488692191" />
      <geometry>
        <box size="0.032 0.022 0.017" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.0015 0 0.0418" rpy="0 0 0" />
      <geometry>
        <box size="0.041 0.042 0.0556" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="0.0145 0 0.04585" rpy="0 0 0" />
      <geometry>
        <box size="0.077 0.036 0.0203" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.027 0 0.0474" rpy="0 0 0" />
      <geometry>
        <box size="0.008 0.051 0.042" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="0.0263 0 0.044" rpy="0 0 0" />
      <geometry>
        <box size="0.0454 0.0248 0.036" />
      </geometry>
      <material name="servo" />
    </visual>
    <collision name="foot">
      <origin xyz="0.019 0 0.0063" rpy="0 0 0" />
      <geometry>
        <box size="0.082 0.092 0.0174" />
      </geometry>
    </collision>
    <collision name="pedestal">
      <origin xyz="0.0095 0 0.0415" rpy="0 0 0" />
      <geometry>
        <box size="0.081 0.044 0.053" />
      </geometry>
    </collision>
  </link>
  <link name="shoulder_link">
    <inertial>
      <origin xyz="-0.0307604 -1.6673e-05 -0.0252713" rpy="0 0 0" />
      <mass value="0.100006" />
      <inertia ixx="8.3759e-05" iyy="8.10403e-05" izz="2.39783e-05" ixy="7.55525e-08" ixz="-1.16342e-06" iyz="1.54663e-07" />
    </inertial>
    <visual>
      <origin xyz="0 0 0.04135" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.012" length="0.0097" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="0 0 -0.005" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.012" length="0.01" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.019 0 0.04135" rpy="0 0 0" />
      <geometry>
        <box size="0.038 0.0238 0.0095" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.012 0 -0.005" rpy="0 0 0" />
      <geometry>
        <box size="0.024 0.0238 0.0098" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.0353 0 0.0145" rpy="0 0 0" />
      <geometry>
        <box size="0.0246 0.04 0.049" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.0328 0 -0.024" rpy="0 0 0" />
      <geometry>
        <box size="0.0356 0.0528 0.028" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.0304 0 -0.0417" rpy="0 0 0" />
      <geometry>
        <box size="0.0248 0.036 0.0454" />
      </geometry>
      <material name="servo" />
    </visual>
    <collision name="shoulder">
      <origin xyz="-0.032 0 -0.011" rpy="0 0 0" />
      <geometry>
        <box size="0.032 0.044 0.106" />
      </geometry>
    </collision>
  </link>
  <link name="upper_arm_link">
    <inertial>
      <origin xyz="-0.0898471 -0.00838224 0.0184089" rpy="0 0 0" />
      <mass value="0.103" />
      <inertia ixx="4.08002e-05" iyy="0.000147318" izz="0.000142487" ixy="-1.97819e-05" ixz="-4.03016e-08" iyz="8.97326e-09" />
    </inertial>
    <visual>
      <origin xyz="0 0 -0.00675" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.012" length="0.0135" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="0 0 0.04315" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.012" length="0.0135" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.033 0 -0.00645" rpy="0 0 0" />
      <geometry>
        <box size="0.066 0.0238 0.0139" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.033 0 0.04285" rpy="0 0 0" />
      <geometry>
        <box size="0.066 0.0238 0.0139" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.0605 0 0.0182" rpy="0 0 0" />
      <geometry>
        <box size="0.031 0.0236 0.0544" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.0795 0 -0.00075" rpy="0 0.174532925 0" />
      <geometry>
        <box size="0.031 0.024 0.0175" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.0795 0 0.03715" rpy="0 -0.174532925 0" />
      <geometry>
        <box size="0.031 0.024 0.0175" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.1111 0 0.0182" rpy="0 0 0" />
      <geometry>
        <box size="0.0382 0.0242 0.0504" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.1126 -0.0155 0.0183" rpy="0 0 0" />
      <geometry>
        <box size="0.0248 0.0454 0.036" />
      </geometry>
      <material name="servo" />
    </visual>
    <collision name="upper_arm">
      <origin xyz="-0.061 0 0.018" rpy="0 0 0" />
      <geometry>
        <box size="0.138 0.024 0.058" />
      </geometry>
    </collision>
  </link>
  <link name="lower_arm_link">
    <inertial>
      <origin xyz="-0.0980701 0.00324376 0.0182831" rpy="0 0 0" />
      <mass value="0.104" />
      <inertia ixx="2.87438e-05" iyy="0.000159844" izz="0.00014529" ixy="7.41152e-06" ixz="1.26409e-06" iyz="-4.90188e-08" />
    </inertial>
    <visual>
      <origin xyz="0 0 -0.006" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.012" length="0.012" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="0 0 0.0412" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.012" length="0.0096" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.023 0 -0.0057" rpy="0 0 0" />
      <geometry>
        <box size="0.046 0.0238 0.0124" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.023 0 0.04205" rpy="0 0 0" />
      <geometry>
        <box size="0.046 0.0238 0.0123" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.0555 0 0.018" rpy="0 0 0" />
      <geometry>
        <box size="0.025 0.0236 0.0516" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.076 0 0.001" rpy="0 0 0" />
      <geometry>
        <box size="0.032 0.024 0.018" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.076 0 0.035" rpy="0 0 0" />
      <geometry>
        <box size="0.032 0.024 0.018" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.1047 0.00345 0.018" rpy="0 0 0" />
      <geometry>
        <box size="0.028 0.0369 0.0524" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.1224 0.0052 0.0183" rpy="0 0 0" />
      <geometry>
        <box size="0.0454 0.0248 0.036" />
      </geometry>
      <material name="servo" />
    </visual>
    <collision name="lower_arm">
      <origin xyz="-0.0675 0.0015 0.018" rpy="0 0 0" />
      <geometry>
        <box size="0.151 0.027 0.054" />
      </geometry>
    </collision>
  </link>
  <link name="wrist_link">
    <inertial>
      <origin xyz="-0.000103312 -0.0386143 0.0281156" rpy="0 0 0" />
      <mass value="0.079" />
      <inertia ixx="3.68263e-05" iyy="2.5391e-05" izz="2.1e-05" ixy="1.7893e-08" ixz="-5.28128e-08" iyz="3.6412e-06" />
    </inertial>
    <visual>
      <origin xyz="0 0 -0.0045" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.012" length="0.009" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="0 0 0.0407" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.012" length="0.0086" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="0 -0.019 -0.0045" rpy="0 0 0" />
      <geometry>
        <box size="0.0238 0.038 0.0088" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="0 -0.012 0.0407" rpy="0 0 0" />
      <geometry>
        <box size="0.0238 0.024 0.0084" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="0 -0.035 0.0254" rpy="0 0 0" />
      <geometry>
        <box size="0.031 0.026 0.0548" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="0 -0.051 0.0365" rpy="0 0 0" />
      <geometry>
        <box size="0.0314 0.022 0.033" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="0 -0.042 0.0306" rpy="0 0 0" />
      <geometry>
        <box size="0.0248 0.036 0.0454" />
      </geometry>
      <material name="servo" />
    </visual>
    <collision name="wrist">
      <origin xyz="0 -0.0365 0.023" rpy="0 0 0" />
      <geometry>
        <box size="0.03 0.049 0.058" />
      </geometry>
    </collision>
  </link>
  <link name="gripper_link">
    <inertial>
      <origin xyz="0.000213627 0.000245138 -0.025187" rpy="0 0 0" />
      <mass value="0.087" />
      <inertia ixx="2.75087e-05" iyy="4.33657e-05" izz="3.45059e-05" ixy="-3.35241e-07" ixz="-5.7352e-06" iyz="-5.17847e-08" />
    </inertial>
    <visual>
      <origin xyz="0 0 -0.0025" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.012" length="0.007" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="0.006 0 -0.008" rpy="0 0 0" />
      <geometry>
        <box size="0.048 0.048 0.006" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.006 0 -0.0235" rpy="0 0 0" />
      <geometry>
        <box size="0.028 0.0476 0.027" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.0251 0 -0.0246" rpy="0 0 0" />
      <geometry>
        <box size="0.0202 0.031 0.0388" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="0.0077 0 -0.0234" rpy="0 0 0" />
      <geometry>
        <box size="0.0454 0.036 0.0248" />
      </geometry>
      <material name="servo" />
    </visual>
    <visual>
      <origin xyz="-0.01915 -0.0002 -0.0525" rpy="0 0 0" />
      <geometry>
        <box size="0.0117 0.0196 0.025" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.01555 -0.0002 -0.0735" rpy="0 0 0" />
      <geometry>
        <box size="0.0079 0.0156 0.023" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.0127 -0.0002 -0.0885" rpy="0 0 0" />
      <geometry>
        <box size="0.0056 0.013 0.013" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.0265 -0.0002 -0.0555" rpy="0 -0.34906585 0" />
      <geometry>
        <box size="0.009 0.0192 0.033" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.018 -0.0002 -0.084" rpy="0 -0.34906585 0" />
      <geometry>
        <box size="0.006 0.0126 0.032" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.01095 -0.0002 -0.0994" rpy="0 0 0" />
      <geometry>
        <box size="0.0061 0.0096 0.01" />
      </geometry>
      <material name="plastic" />
    </visual>
    <collision name="palm">
      <origin xyz="-0.002 0 -0.021" rpy="0 0 0" />
      <geometry>
        <box size="0.064 0.044 0.032" />
      </geometry>
    </collision>
    <collision name="fixed_finger">
      <origin xyz="-0.01965 -0.0002 -0.0535" rpy="0 0 0" />
      <geometry>
        <box size="0.0127 0.0186 0.033" />
      </geometry>
    </collision>
    <collision name="fixed_fingertip">
      <origin xyz="-0.0145 -0.0002 -0.0822" rpy="0 0 0" />
      <geometry>
        <box size="0.008 0.014 0.0244" />
      </geometry>
    </collision>
    <collision name="fixed_pad">
      <origin xyz="-0.01095 -0.0002 -0.0994" rpy="0 0 0" />
      <geometry>
        <box size="0.0061 0.0096 0.01" />
      </geometry>
    </collision>
  </link>
  <link name="moving_jaw_so101_v1_link">
    <inertial>
      <origin xyz="-0.00157495 -0.0300244 0.0192755" rpy="0 0 0" />
      <mass value="0.012" />
      <inertia ixx="6.61427e-06" iyy="1.89032e-06" izz="5.28738e-06" ixy="-3.19807e-07" ixz="-5.90717e-09" iyz="-1.09945e-07" />
    </inertial>
    <visual>
      <origin xyz="0 0 -0.0023" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.01" length="0.0056" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="0 0 0.0401" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.01" length="0.0056" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.00045 -0.01 -0.0018" rpy="0 0 0" />
      <geometry>
        <box size="0.0189 0.02 0.0044" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.00045 -0.01 0.0396" rpy="0 0 0" />
      <geometry>
        <box size="0.0189 0.02 0.0044" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.001 -0.0185 0.0189" rpy="0 0 0" />
      <geometry>
        <box size="0.018 0.007 0.0418" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.0009 -0.0315 0.0189" rpy="0 0 0" />
      <geometry>
        <box size="0.0148 0.021 0.019" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.0019 -0.0515 0.0189" rpy="0 0 0" />
      <geometry>
        <box size="0.0128 0.021 0.0158" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.00615 -0.06675 0.0189" rpy="0 0 0" />
      <geometry>
        <box size="0.0083 0.0105 0.013" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.00375 -0.0685 0.0189" rpy="0 0 -0.453785606" />
      <geometry>
        <box size="0.0055 0.023 0.0108" />
      </geometry>
      <material name="plastic" />
    </visual>
    <visual>
      <origin xyz="-0.00915 -0.077 0.0189" rpy="0 0 0" />
      <geometry>
        <box size="0.0063 0.01 0.0096" />
      </geometry>
      <material name="plastic" />
    </visual>
    <collision name="moving_finger">
      <origin xyz="-0.00165 -0.0435 0.0189" rpy="0 0 0" />
      <geometry>
        <box size="0.0133 0.057 0.0158" />
      </geometry>
    </collision>
    <collision name="moving_pad">
      <origin xyz="-0.00915 -0.077 0.0189" rpy="0 0 0" />
      <geometry>
        <box size="0.0063 0.01 0.0096" />
      </geometry>
    </collision>
  </link>
  <joint name="shoulder_pan" type="revolute">
    <parent link="base_link" />
    <child link="shoulder_link" />
    <origin xyz="0.0388353 -9e-09 0.0624" rpy="-3.141592654 0 3.141592654" />
    <axis xyz="0 0 1" />
    <limit lower="-1.920543946" upper="1.920543946" effort="2.94" velocity="4.7" />
  </joint>
  <joint name="shoulder_lift" type="revolute">
    <parent link="shoulder_link" />
    <child link="upper_arm_link" />
    <origin xyz="-0.0303992 -0.0182778 -0.0542" rpy="1.570796327 -1.537296327 3.141592654" />
    <axis xyz="0 0 1" />
    <limit lower="-1.833107042" upper="1.833107042" effort="2.94" velocity="4.7" />
  </joint>
  <joint name="elbow_flex" type="revolute">
    <parent link="upper_arm_link" />
    <child link="lower_arm_link" />
    <origin xyz="-0.11257 -0.028 0" rpy="0 0 1.475296327" />
    <axis xyz="0 0 1" />
    <limit lower="-1.690446828" upper="1.690446828" effort="2.94" velocity="4.7" />
  </joint>
  <joint name="wrist_flex" type="revolute">
    <parent link="lower_arm_link" />
    <child link="wrist_link" />
    <origin xyz="-0.1349 0.0052 0" rpy="0 0 -1.584796327" />
    <axis xyz="0 0 1" />
    <limit lower="-1.814699272" upper="1.814699272" effort="2.94" velocity="4.7" />
  </joint>
  <joint name="wrist_roll" type="revolute">
    <parent link="wrist_link" />
    <child link="gripper_link" />
    <origin xyz="0 -0.0611 0.0181" rpy="1.570796327 0.048679515 3.141592654" />
    <axis xyz="0 0 1" />
    <limit lower="-2.74385" upper="2.84121" effort="2.94" velocity="4.7" />
  </joint>
  <joint name="gripper" type="revolute">
    <parent link="gripper_link" />
    <child link="moving_jaw_so101_v1_link" />
    <origin xyz="0.0202 0.0188 -0.0234" rpy="1.570796327 0.0255 0" />
    <axis xyz="0 0 1" />
    <limit lower="-0.1745" upper="2.126471182" effort="2.94" velocity="4.7" />
  </joint>
  <link name="gripper_frame_link" />
  <joint name="gripper_frame_joint" type="fixed">
    <parent link="gripper_link" />
    <child link="gripper_frame_link" />
    <origin xyz="-0.0079 -0.000218121 -0.0981274" rpy="-3.141592654 0 3.141592654" />
  </joint>
</robot>
