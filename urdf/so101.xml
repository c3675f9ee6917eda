<!-- Written by `python -m simreal_ros.twin.descriptions` from simreal_ros/arm/links.py: edit that.
     Frames and inertias are from TheRobotStudio/SO-ARM100 (Apache-2.0). -->
<mujoco model="so101">
  <compiler angle="radian"/>

  <option impratio="10" integrator="implicitfast" cone="elliptic"/>

  <statistic extent="0.6" center="0.15 0 0.1"/>

  <visual>
    <quality shadowsize="0" offsamples="0" numslices="20" numstacks="8" numquads="1"/>
    <headlight ambient="0.35 0.35 0.35" diffuse="0.15 0.15 0.15" specular="0 0 0"/>
    <map zfar="20"/>
  </visual>

  <asset>
    <material name="plastic" specular="0.1" rgba="1 0.82 0.12 1"/>
    <material name="servo" specular="0.1" rgba="0.1 0.1 0.1 1"/>
    <material name="table" specular="0" rgba="0.62 0.6 0.57 1"/>
    <mesh name="fixed_pad" vertex="-0.008 -0.0012 -0.1044 -0.008 0.0008 -0.1044 -0.012 -0.0012 -0.1044 -0.012 0.0008 -0.1044 -0.0079 -0.0033 -0.1024 -0.0079 0.0029 -0.1024 -0.0136 -0.0033 -0.1024 -0.0136 0.0029 -0.1024 -0.0079 -0.0052 -0.0984 -0.0079 0.0048 -0.0984 -0.0151 -0.0052 -0.0984 -0.0151 0.0048 -0.0984 -0.0079 -0.0061 -0.0944 -0.0079 0.0057 -0.0944 -0.0165 -0.0061 -0.0944 -0.0165 0.0057 -0.0944"/>
    <mesh name="fixed_fingertip" vertex="-0.0099 -0.0061 -0.0944 -0.0099 0.0057 -0.0944 -0.0165 -0.0061 -0.0944 -0.0165 0.0057 -0.0944 -0.0099 -0.0074 -0.0844 -0.0099 0.007 -0.0844 -0.0202 -0.0074 -0.0844 -0.0202 0.007 -0.0844"/>
    <mesh name="fixed_finger" vertex="-0.0116 -0.0074 -0.0844 -0.0116 0.007 -0.0844 -0.0202 -0.0074 -0.0844 -0.0202 0.007 -0.0844 -0.014 -0.0112 -0.037 -0.014 0.0108 -0.037 -0.0352 -0.0112 -0.037 -0.0352 0.0108 -0.037"/>
    <mesh name="moving_pad" vertex="-0.0122 -0.082 0.0179 -0.0122 -0.082 0.0199 -0.008 -0.082 0.0179 -0.008 -0.082 0.0199 -0.0123 -0.08 0.0158 -0.0123 -0.08 0.022 -0.0063 -0.08 0.0158 -0.0063 -0.08 0.022 -0.0123 -0.076 0.014 -0.0123 -0.076 0.0238 -0.0044 -0.076 0.014 -0.0044 -0.076 0.0238 -0.0123 -0.072 0.0131 -0.0123 -0.072 0.0247 -0.0025 -0.072 0.0131 -0.0025 -0.072 0.0247"/>
    <mesh name="moving_fingertip" vertex="-0.0103 -0.072 0.0131 -0.0103 -0.072 0.0247 -0.0025 -0.072 0.0131 -0.0025 -0.072 0.0247 -0.0103 -0.062 0.0118 -0.0103 -0.062 0.026 0.0025 -0.062 0.0118 0.0025 -0.062 0.026"/>
    <mesh name="moving_finger" vertex="-0.0083 -0.062 0.0118 -0.0083 -0.062 0.026 0.0025 -0.062 0.0118 0.0025 -0.062 0.026 -0.0083 -0.015 0.0089 -0.0083 -0.015 0.0289 0.0084 -0.015 0.0089 0.0084 -0.015 0.0289"/>
  </asset>

  <worldbody>
    <geom name="table" size="2 2 4" type="plane" priority="1" friction="0.3" material="table"/>
    <camera name="top" quat="0.653281 0.270598 0.270598 0.653281" pos="0.52 0 0.4"/>
    <light name="key" castshadow="false" pos="0.268328 -0.357771 0.894427" dir="-0.268328 0.357771 -0.894427" diffuse="0.5 0.5 0.5" specular="0.1 0.1 0.1" type="directional"/>
    <light name="fill" castshadow="false" pos="0.597022 0.696526 0.398015" dir="-0.597022 -0.696526 -0.398015" diffuse="0.2 0.2 0.2" specular="0.1 0.1 0.1" type="directional"/>
    <body name="base">
      <inertial pos="0.0137179 -5.19711e-05 0.0334843" quat="0.420519 0.558763 0.57198 0.428704" mass="0.147" diaginertia="0.000136127 0.000131807 0.000113233"/>
      <geom size="0.022 0.043 0.0086" pos="0 0 0.0062" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
      <geom size="0.027 0.013 0.0087" pos="0.036 0.032 0.0063" quat="0.978148 0 0 -0.207912" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
      <geom size="0.027 0.013 0.0087" pos="0.036 -0.032 0.0063" quat="0.978148 0 0 0.207912" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
      <geom size="0.016 0.011 0.0085" pos="0.01 0.038 0.0061" quat="0.970296 0 0 0.241922" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
      <geom size="0.016 0.011 0.0085" pos="0.01 -0.038 0.0061" quat="0.970296 0 0 -0.241922" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
      <geom size="0.0205 0.021 0.0278" pos="-0.0015 0 0.0418" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
      <geom size="0.0385 0.018 0.01015" pos="0.0145 0 0.04585" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
      <geom size="0.004 0.0255 0.021" pos="-0.027 0 0.0474" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
      <geom size="0.0227 0.0124 0.018" pos="0.0263 0 0.044" type="box" contype="0" conaffinity="0" group="2" material="servo"/>
      <geom name="foot" size="0.041 0.046 0.0087" pos="0.019 0 0.0063" type="box" contype="0" group="3"/>
      <geom name="pedestal" size="0.0405 0.022 0.0265" pos="0.0095 0 0.0415" type="box" contype="0" group="3"/>
      <body name="shoulder" pos="0.0388353 -8.97657e-09 0.0624" quat="0 0 -1 0">
        <inertial pos="-0.0307604 -1.66727e-05 -0.0252713" quat="0.999865 0.00149568 0.0097084 0.0132043" mass="0.100006" diaginertia="8.37836e-05 8.10388e-05 2.39552e-05"/>
        <joint name="shoulder_pan" range="-1.92054 1.92054"/>
        <geom size="0.012 0.00485" pos="0 0 0.04135" type="cylinder" contype="0" conaffinity="0" group="2" material="plastic"/>
        <geom size="0.012 0.005" pos="0 0 -0.005" type="cylinder" contype="0" conaffinity="0" group="2" material="plastic"/>
        <geom size="0.019 0.0119 0.00475" pos="-0.019 0 0.04135" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
        <geom size="0.012 0.0119 0.0049" pos="-0.012 0 -0.005" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
        <geom size="0.0123 0.02 0.0245" pos="-0.0353 0 0.0145" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
        <geom size="0.0178 0.0264 0.014" pos="-0.0328 0 -0.024" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
        <geom size="0.0124 0.018 0.0227" pos="-0.0304 0 -0.0417" type="box" contype="0" conaffinity="0" group="2" material="servo"/>
        <geom name="shoulder" size="0.016 0.022 0.053" pos="-0.032 0 -0.011" type="box" contype="0" group="3"/>
        <body name="upper_arm" pos="-0.0303992 -0.0182778 -0.0542" quat="0.491555 -0.491555 -0.508304 -0.508304">
          <inertial pos="-0.0898471 -0.00838224 0.0184089" quat="0.453195 0.454063 0.541891 0.542951" mass="0.103" diaginertia="0.000150873 0.000142487 3.72451e-05"/>
          <joint name="shoulder_lift" range="-1.83311 1.83311"/>
          <geom size="0.012 0.00675" pos="0 0 -0.00675" type="cylinder" contype="0" conaffinity="0" group="2" material="plastic"/>
          <geom size="0.012 0.00675" pos="0 0 0.04315" type="cylinder" contype="0" conaffinity="0" group="2" material="plastic"/>
          <geom size="0.033 0.0119 0.00695" pos="-0.033 0 -0.00645" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
          <geom size="0.033 0.0119 0.00695" pos="-0.033 0 0.04285" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
          <geom size="0.0155 0.0118 0.0272" pos="-0.0605 0 0.0182" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
          <geom size="0.0155 0.012 0.00875" pos="-0.0795 0 -0.00075" quat="0.996195 0 0.0871557 0" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
          <geom size="0.0155 0.012 0.00875" pos="-0.0795 0 0.03715" quat="0.996195 0 -0.0871557 0" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
          <geom size="0.0191 0.0121 0.0252" pos="-0.1111 0 0.0182" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
          <geom size="0.0124 0.0227 0.018" pos="-0.1126 -0.0155 0.0183" type="box" contype="0" conaffinity="0" group="2" material="servo"/>
          <geom name="upper_arm" size="0.069 0.012 0.029" pos="-0.061 0 0.018" type="box" contype="0" group="3"/>
          <body name="lower_arm" pos="-0.11257 -0.028 0" quat="0.740052 0 0 0.672549">
            <inertial pos="-0.0980701 0.00324376 0.0182831" quat="0.510729 0.517006 0.487966 0.483477" mass="0.104" diaginertia="0.000160262 0.000145304 2.83125e-05"/>
            <joint name="elbow_flex" range="-1.69045 1.69045"/>
            <geom size="0.012 0.006" pos="0 0 -0.006" type="cylinder" contype="0" conaffinity="0" group="2" material="plastic"/>
            <geom size="0.012 0.0048" pos="0 0 0.0412" type="cylinder" contype="0" conaffinity="0" group="2" material="plastic"/>
            <geom size="0.023 0.0119 0.0062" pos="-0.023 0 -0.0057" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
            <geom size="0.023 0.0119 0.00615" pos="-0.023 0 0.04205" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
            <geom size="0.0125 0.0118 0.0258" pos="-0.0555 0 0.018" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
            <geom size="0.016 0.012 0.009" pos="-0.076 0 0.001" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
            <geom size="0.016 0.012 0.009" pos="-0.076 0 0.035" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
            <geom size="0.014 0.01845 0.0262" pos="-0.1047 0.00345 0.018" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
            <geom size="0.0227 0.0124 0.018" pos="-0.1224 0.0052 0.0183" type="box" contype="0" conaffinity="0" group="2" material="servo"/>
            <geom name="lower_arm" size="0.0755 0.0135 0.027" pos="-0.0675 0.0015 0.018" type="box" contype="0" group="3"/>
            <body name="wrist" pos="-0.1349 0.0052 0" quat="0.70214 0 0 -0.712039">
              <inertial pos="-0.000103312 -0.0386143 0.0281156" quat="0.967143 0.254226 0.00162226 -0.000146307" mass="0.079" diaginertia="3.68265e-05 2.74474e-05 1.89434e-05"/>
              <joint name="wrist_flex" range="-1.8147 1.8147"/>
              <geom size="0.012 0.0045" pos="0 0 -0.0045" type="cylinder" contype="0" conaffinity="0" group="2" material="plastic"/>
              <geom size="0.012 0.0043" pos="0 0 0.0407" type="cylinder" contype="0" conaffinity="0" group="2" material="plastic"/>
              <geom size="0.0119 0.019 0.0044" pos="0 -0.019 -0.0045" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
              <geom size="0.0119 0.012 0.0042" pos="0 -0.012 0.0407" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
              <geom size="0.0155 0.013 0.0274" pos="0 -0.035 0.0254" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
              <geom size="0.0157 0.011 0.0165" pos="0 -0.051 0.0365" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
              <geom size="0.0124 0.018 0.0227" pos="0 -0.042 0.0306" type="box" contype="0" conaffinity="0" group="2" material="servo"/>
              <geom name="wrist" size="0.015 0.0245 0.029" pos="0 -0.0365 0.023" type="box" contype="0" group="3"/>
              <body name="gripper" pos="0 -0.0611 0.0181" quat="0.0172091 -0.0172091 0.706897 0.706897">
                <inertial pos="0.000213627 0.000245138 -0.025187" quat="0.600717 0.355993 0.35863 0.61951" mass="0.087" diaginertia="4.33735e-05 3.77229e-05 2.42839e-05"/>
                <joint name="wrist_roll" range="-2.74385 2.84121"/>
                <geom size="0.012 0.0035" pos="0 0 -0.0025" type="cylinder" contype="0" conaffinity="0" group="2" material="plastic"/>
                <geom size="0.024 0.024 0.003" pos="0.006 0 -0.008" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
                <geom size="0.014 0.0238 0.0135" pos="-0.006 0 -0.0235" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
                <geom size="0.0101 0.0155 0.0194" pos="-0.0251 0 -0.0246" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
                <geom size="0.0227 0.018 0.0124" pos="0.0077 0 -0.0234" type="box" contype="0" conaffinity="0" group="2" material="servo"/>
                <geom size="0.00585 0.0098 0.0125" pos="-0.01915 -0.0002 -0.0525" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
                <geom size="0.00395 0.0078 0.0115" pos="-0.01555 -0.0002 -0.0735" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
                <geom size="0.0028 0.0065 0.0065" pos="-0.0127 -0.0002 -0.0885" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
                <geom size="0.0045 0.0096 0.0165" pos="-0.0265 -0.0002 -0.0555" quat="0.984808 0 -0.173648 0" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
                <geom size="0.003 0.0063 0.016" pos="-0.018 -0.0002 -0.084" quat="0.984808 0 -0.173648 0" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
                <geom size="0.00305 0.0048 0.005" pos="-0.01095 -0.0002 -0.0994" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
                <geom name="palm" size="0.032 0.022 0.016" pos="-0.002 0 -0.021" type="box" contype="0" condim="4" group="3" solref="0.01"/>
                <geom name="fixed_pad" pos="3.1225e-17 5.42101e-19 2.63678e-16" quat="1 0 0 0" type="mesh" contype="0" condim="4" group="3" solref="0.01" mesh="fixed_pad"/>
                <geom name="fixed_fingertip" pos="5.0307e-17 7.04731e-19 3.19189e-16" quat="1 0 0 0" type="mesh" contype="0" condim="4" group="3" solref="0.01" mesh="fixed_fingertip"/>
                <geom name="fixed_finger" type="mesh" contype="0" condim="4" group="3" solref="0.01" mesh="fixed_finger"/>
                <site name="gripperframe" pos="-0.0079 -0.000218121 -0.0981274" quat="0.707107 0 0.707107 0" group="3"/>
                <camera name="wrist" quat="0.959804 -0.28067 0 0" pos="0 0.055 -0.045" fovy="60"/>
                <body name="moving_jaw" pos="0.0202 0.0188 -0.0234" quat="0.707049 0.707049 0.00901537 -0.00901537">
                  <inertial pos="-0.00157495 -0.0300244 0.0192755" quat="0.695265 0.717965 -0.0245618 -0.0230097" mass="0.012" diaginertia="6.63582e-06 5.29092e-06 1.86523e-06"/>
                  <joint name="gripper" range="-0.1745 2.12647"/>
                  <geom size="0.01 0.0028" pos="0 0 -0.0023" type="cylinder" contype="0" conaffinity="0" group="2" material="plastic"/>
                  <geom size="0.01 0.0028" pos="0 0 0.0401" type="cylinder" contype="0" conaffinity="0" group="2" material="plastic"/>
                  <geom size="0.00945 0.01 0.0022" pos="-0.00045 -0.01 -0.0018" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
                  <geom size="0.00945 0.01 0.0022" pos="-0.00045 -0.01 0.0396" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
                  <geom size="0.009 0.0035 0.0209" pos="-0.001 -0.0185 0.0189" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
                  <geom size="0.0074 0.0105 0.0095" pos="-0.0009 -0.0315 0.0189" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
                  <geom size="0.0064 0.0105 0.0079" pos="-0.0019 -0.0515 0.0189" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
                  <geom size="0.00415 0.00525 0.0065" pos="-0.00615 -0.06675 0.0189" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
                  <geom size="0.00275 0.0115 0.0054" pos="-0.00375 -0.0685 0.0189" quat="0.97437 0 0 -0.224951" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
                  <geom size="0.00315 0.005 0.0048" pos="-0.00915 -0.077 0.0189" type="box" contype="0" conaffinity="0" group="2" material="plastic"/>
                  <geom name="moving_pad" type="mesh" contype="0" condim="4" group="3" solref="0.01" mesh="moving_pad"/>
                  <geom name="moving_fingertip" quat="1 0 0 0" type="mesh" contype="0" condim="4" group="3" solref="0.01" mesh="moving_fingertip"/>
                  <geom name="moving_finger" quat="1 0 0 0" type="mesh" contype="0" condim="4" group="3" solref="0.01" mesh="moving_finger"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
