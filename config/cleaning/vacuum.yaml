# A round vacuum robot of 34 cm: cleaning.launch.py's default preset, and a file for `--params`.
/**:
  ros__parameters:
    robot_radius: 0.17
    # Links may keep close to the walls.
    inflation_radius: 0.35
    # It cleans right up to whatever stands on the floor.
    polite_distance: 0.0
    tool_width: 0.34
    # For follower_node.
    max_speed: 0.3
    stop_distance: 0.1
