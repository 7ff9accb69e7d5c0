# A round vacuum robot of 34 cm: cleaning.launch.py's default preset, and a file for `--params`.
/**:
  ros__parameters:
    robot_radius: 0.17
    # Laps run at this distance from the walls: half a 5 cm cell's diagonal, plus `precision`.
    safety_margin: 0.06
    # Laps would otherwise run with half of the body in unmapped space.
    inflate_unknown: true
    # Links may keep close to the walls.
    inflation_radius: 0.35
    tool_width: 0.34
    lane_overlap: 0.04
    # For follower_node.
    max_speed: 0.3
    precision: 0.02
    stop_distance: 0.1
