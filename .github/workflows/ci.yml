name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  DEBIAN_FRONTEND: noninteractive

jobs:
  wheels:
    name: Checks and tests on Kilted's rclpy wheels
    runs-on: ubuntu-24.04
    timeout-minutes: 50
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo apt-get update && sudo apt-get install -y libegl1 libgl1 libgl1-mesa-dri
      - run: .ci/run
      - run: ./run test readme

  jazzy-wheels:
    name: The graph on Jazzy's rclpy wheels
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: sudo apt-get update && sudo apt-get install -y libegl1 libgl1 libgl1-mesa-dri
      - run: pip install -e '.[ros-jazzy,test]' 'numpy<2'
      - run: python -m pytest test/nodes test/graph -m "not readme"

  core:
    name: The core on Python 3.10, without ROS
    runs-on: ubuntu-22.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.10"
      - run: sudo apt-get update && sudo apt-get install -y libegl1 libgl1 libgl1-mesa-dri
      - run: pip install -e '.[test]'
      - run: python -m pytest

  ros:
    name: ros2 launch on ${{ matrix.distro }}
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy, kilted]
    container:
      image: ros:${{ matrix.distro }}-ros-base
      options: --shm-size 1g
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: |
          apt-get update
          apt-get install -y python3-venv libegl1 libgl1 libgl1-mesa-dri
          rosdep update
          rosdep install --from-paths . --ignore-src -y --skip-keys 'python3-mujoco-pip python3-rosbags-pip'
      - run: |
          # shellcheck source=/dev/null
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          # rosdep has installed these. Without them, the tests of actions and transforms would skip.
          python3 -c 'import tf2_msgs.msg; from control_msgs.action import ParallelGripperCommand'
          ./run up --policy sweep --duration 1
          ./run test test/graph test/nodes -m "not readme"
