# A TurtleBot3 Burger: `preset:=turtlebot3`. For a Waffle, set robot_radius to 0.24.
/**:
  ros__parameters:
    # The rear corners are the farthest points from the middle of the axle.
    robot_radius: 0.125
    inflation_radius: 0.3
    # The robot comes with no tool. This is one as wide as its body.
    tool_width: 0.25
    # Its gauge reads 0% at 10.5 V and 100% at 12.3 V, and its board cuts the motors at 11 V, which
    # is 28%. This leaves a sixth of the range from there to 100%.
    battery_reserve: 0.4
    # The gauge reads high while the pack is charging, and goes on to 117%.
    battery_resume: 1.0
    # For follower_node. The wheels can do 0.22 m/s, and need some of that to steer.
    max_speed: 0.2
    stop_distance: 0.1
