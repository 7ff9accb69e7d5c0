# This workflow has not yet run on GitHub.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  library:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/run

  ros:
    runs-on: ubuntu-24.04
    container: ros:jazzy
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    env:
      ASTAR_PLANNER_TESTS: "1"
      # A test that skips for want of one of these fails.
      ASTAR_PLANNER_REQUIRE: rclpy,tf2_ros,tf2_msgs,launch_ros,map_msgs,octomap_msgs,nav2_msgs,nav2_loopback_sim,nav2_simple_commander,nav2_lifecycle_manager,colcon workspace
      ROS_AUTOMATIC_DISCOVERY_RANGE: LOCALHOST
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/astar_planner
      - name: Install Nav2 and the package's dependencies
        run: |
          apt-get update
          apt-get install -y ros-jazzy-{nav2-bringup,nav2-loopback-sim,octomap-msgs}
          rosdep update --rosdistro jazzy
          rosdep install --from-paths src --ignore-src --rosdistro jazzy -y
      - name: Build
        run: |
          source /opt/ros/jazzy/setup.bash
          colcon build --event-handlers console_direct+
      - name: Test
        run: |
          source install/setup.bash
          colcon test --python-testing pytest --return-code-on-test-failure \
            --event-handlers console_direct+ --pytest-args -p no:launch_testing -p no:launch_ros

  wheels:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: pipx run cibuildwheel --output-dir wheelhouse
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.runner }}
          path: wheelhouse/*.whl
