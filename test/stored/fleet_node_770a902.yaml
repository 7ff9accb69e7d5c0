# Parameters of fleet_node, at their defaults. It also takes the planner's: see docs/settings.md.
fleet_node:
  ros__parameters:
    robots: ""  # [ada, ben]
    map_file: ""
    map_frame: map
    robot_frame: base_link
    pose_source: tf

    robot_radius: 0.22
    robot_gap: 0.0
    fleet_speed: 0.3
    suboptimality: auto
    lattice_spacing: auto

    schedule_lead: 1.0
    schedule_tolerance: 0.15
    fleet_pose_timeout: 2.0
