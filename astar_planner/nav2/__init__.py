"""The Python half of the Nav2 plugin. It imports no ROS; the C++ half is in nav2_plugin/."""
