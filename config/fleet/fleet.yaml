# Parameters of fleet_node, at their defaults. It also takes the planner's: see docs/settings.md.
fleet_node:
  ros__parameters:
    robots: ""  # [ada, ben]
    map_file: ""
    map_frame: map
    robot_frame: base_link
    pose_source: tf
    follow_path: false
    controller_id: ""

    robot_radius: 0.22
    robot_gap: auto
    fleet_speed: 0.3
    suboptimality: auto
    lattice_spacing: auto

    schedule_lead: 1.0
    schedule_tolerance: 0.15
    cleared_distance: 3.0
    make_way_after: 5.0
    progress_timeout: auto
    pose_timeout: auto
