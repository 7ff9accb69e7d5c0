<?xml version="1.0"?>
<?xml-model href="http://download.ros.org/schema/package_format3.xsd" schematypens="http://www.w3.org/2001/XMLSchema"?>
<package format="3">
  <name>astar_planner</name>
  <version>0.2.0</version>
  <description>A fast, safe global planner: a Nav2 plugin, a ROS 2 node, a library and a command line.</description>
  <maintainer email="maintainers@astar-planner.invalid">astar_planner maintainers</maintainer>
  <license>Apache-2.0</license>

  <build_depend>cython3</build_depend>
  <build_depend>python3-dev</build_depend>
  <build_depend>python3-setuptools</build_depend>

  <!-- The Nav2 plugin. A robot without Nav2 sets ASTAR_PLANNER_NAV2=0, for rosdep and for colcon. -->
  <buildtool_depend condition="$ASTAR_PLANNER_NAV2 != 0">cmake</buildtool_depend>
  <depend condition="$ASTAR_PLANNER_NAV2 != 0">lifecycle_msgs</depend>
  <depend condition="$ASTAR_PLANNER_NAV2 != 0">nav2_core</depend>
  <depend condition="$ASTAR_PLANNER_NAV2 != 0">nav2_costmap_2d</depend>
  <depend condition="$ASTAR_PLANNER_NAV2 != 0">pluginlib</depend>
  <depend condition="$ASTAR_PLANNER_NAV2 != 0">rclcpp</depend>
  <exec_depend condition="$ASTAR_PLANNER_NAV2 != 0">python3-dev</exec_depend>

  <!-- Only what the nodes need. Whatever wants RViz, Gazebo or Matplotlib says so. -->
  <exec_depend>action_msgs</exec_depend>
  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>builtin_interfaces</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>map_msgs</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-pil</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>python3-tqdm</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>tf2_ros</exec_depend>
  <exec_depend>tf2_ros_py</exec_depend>
  <exec_depend>trajectory_msgs</exec_depend>
  <exec_depend>interactive_markers</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <!-- rosdep installs these on a robot too, unless they have a condition. -->
  <test_depend condition="$ASTAR_PLANNER_TESTS == 1">python3-matplotlib</test_depend>
  <test_depend condition="$ASTAR_PLANNER_TESTS == 1">python3-networkx</test_depend>
  <test_depend condition="$ASTAR_PLANNER_TESTS == 1">python3-shapely</test_depend>
  <test_depend condition="$ASTAR_PLANNER_TESTS == 1">rosgraph_msgs</test_depend>
  <test_depend condition="$ASTAR_PLANNER_TESTS == 1">rosidl_runtime_py</test_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
    <rosdoc2>rosdoc2.yaml</rosdoc2>
  </export>
</package>
