# Every parameter of planner_node, at its default. Copy what you change into a file of your own,
# and pass that as `params_file:=FILE`, or to the command line as `--params FILE`.
/**:
  ros__parameters:
    # ---- Where the node gets its map and its pose, and where its paths go ----

    # A map to load and publish on `map`. If empty, the node listens on `map` instead.
    map_file: ""
    # The frame of map_file, and of a received map that names no frame.
    map_frame: map
    # The robot's frame.
    robot_frame: base_link
    # Where the robot's pose comes from. auto is `odom` or MAVROS's odometry, until TF has a pose.
    # One of: tf, odom, initialpose, auto.
    pose_source: tf
    # How long a goal, an initial pose or a scan waits for its transform.
    transform_timeout: 1.0  # s
    # The least time between two background builds of the landmarks.
    landmark_period: 30.0  # s
    # Have planner_node send each path to a Nav2 controller as a FollowPath goal, and cancel it when
    # there is none.
    follow_path: false
    # Have planner_node serve NavigateToPose, NavigateThroughPoses and FollowWaypoints, where
    # nav2_msgs is installed. Turn it off beside bt_navigator.
    serve_actions: true
    # The controller that follow_path asks for. It may be empty if there is only one.
    controller_id: ""
    # The folder in which planner_node and cleaning_node save what they saw when a goal is blocked.
    # auto is astar_planner/NAMESPACE/incidents in ROS_HOME, or in ~/.ros. If it is empty, nothing
    # is saved.
    incident_folder: auto
    # The most disk that the saved incidents take together. The oldest are deleted first.
    incident_disk_limit: 50000000.0  # bytes

    # ---- When to replan, when to stop, and how to read scans ----

    # Keep a path that is still safe, unless another costs less by this many metres.
    replan_margin: 0.5  # m
    # A robot farther than this from its path gets a new one.
    stray_distance: 0.5  # m
    # A robot that has stopped this near the end of its path has arrived.
    arrival_tolerance: 0.25  # m
    # A robot has arrived only within this angle of the goal's yaw. With pi, any yaw will do.
    arrival_yaw_tolerance: 0.3  # rad
    # Report a robot that has a path and does not get on for this long. In a fleet, the others then
    # go round it. auto is 10 s, or 5 s in a fleet. 0 turns the check off.
    progress_timeout: auto  # s
    # A goal that came by an action fails once it has been blocked for this long. 0 waits for ever.
    goal_patience: 30.0  # s
    # If a person or another live obstacle is in the way, the robot waits for as long as the way
    # round would add to its trip, but at most for this. 0 never waits.
    max_wait: 20.0  # s
    # Leave out a waypoint that cannot be reached. If false, the robot stops.
    skip_blocked_waypoints: false
    # How long the robot stands at each stop of a FollowWaypoints goal. A drone holds each waypoint
    # that has a yaw for this long, once it has turned to that yaw.
    waypoint_wait: 1.0  # s
    # While there is no map, plan on open floor in a square this wide round the robot. 0 waits for a
    # map.
    rolling_window: 0.0  # m
    # The size of the rolling window's cells.
    rolling_resolution: 0.05  # m
    # Reuse the last search when the map changes. If false, every plan starts afresh.
    repair: true
    # Stop a robot whose newest pose is older than this. auto is about three missed messages, and at
    # least 0.5 s. 0 turns the check off.
    pose_timeout: auto  # s
    # If a change in the map takes longer than this to deal with, the robot stops meanwhile. 0 turns
    # the check off.
    reaction_timeout: 1.0  # s
    # Mark and clear live obstacles from the lidar.
    use_scan: true
    # Each sensor's topic, type, range and heights. By default, a LaserScan on `scan` and a
    # PointCloud2 on `cloud`.
    sensors: ""
    # Stop the robot if a sensor's newest usable scan is older than this. auto is about three missed
    # scans of that sensor, and at least 0.3 s. 0 turns the check off.
    scan_timeout: auto  # s
    # How many sensors, each with a frame of its own, must be heard before the robot moves. auto is
    # one for each node that publishes scans, and for follower_node at least one.
    scan_sensors: auto
    # How far from the sensor cells are marked and cleared.
    scan_range: 5.0  # m
    # A hit this near a wall of the map is taken for that wall. The error in the robot's pose is
    # allowed for on top of this. 0 marks every hit.
    scan_noise: 0.03  # m
    # Where there is room, paths keep the body this far from people and other live obstacles. 0
    # treats them like walls.
    polite_distance: 0.6  # m
    # While there is no path, forget the live obstacles that have not been seen for this long,
    # except those within 2 m of the robot. 0 keeps them.
    blocked_mark_lifetime: 10.0  # s
    # Forget a live obstacle that has not been seen for this long. 0 keeps it until the sensor sees
    # that it has gone.
    mark_lifetime: 0.0  # s

    # ---- How fast the robot may move ----

    # The robot's top speed. Routes count a slower speed zone by the time that it takes.
    max_speed: 0.5  # m/s
    # The robot's top rate of turn.
    max_turn_rate: 1.5  # rad/s
    # How fast the speed may change. For a drone, it limits the change of the whole velocity.
    max_acceleration: 1.0  # m/s^2
    # The most sideways (centripetal) acceleration in a curve. auto sets no limit of its own.
    max_lateral_acceleration: auto  # m/s^2
    # How fast a drone's acceleration may change. auto is 4 times max_acceleration.
    max_jerk: auto  # m/s^3
    # A ground robot's top speed in reverse. auto is 0.5 m/s. max_speed holds as well.
    max_reverse_speed: auto  # m/s
    # A ground robot's top speed on the straight line into a dock, and out of it. auto is 0.2 m/s.
    approach_speed: auto  # m/s
    # Slow down where the body is nearer than this to an obstacle. 0 turns that off.
    slow_distance: 0.0  # m
    # Within slow_distance, the speed falls evenly with the gap, and is this at no gap.
    slow_speed: 0.1  # m/s

    # ---- How to plan ----

    # The search to plan with. auto is astar for a disc and hybrid_astar for a car. For a footprint
    # it is astar where the circle round it has room, and else hybrid_astar. One of: astar,
    # dijkstra, greedy, bidirectional, jps, theta_star, ara_star, dstar_lite, hybrid_astar.
    algorithm: auto
    # How the robot moves. auto is ackermann given a wheelbase or a turning radius, and else
    # differential. One of: differential, ackermann, omnidirectional.
    motion_model: auto
    # The estimate that guides a search over cells. auto is the best that never overestimates:
    # landmarks while there are any, else octile, or manhattan with connectivity 4; for theta_star,
    # euclidean. One of: auto, zero, manhattan, euclidean, chebyshev, octile, landmarks.
    heuristic: auto
    # The radius of a round robot's body.
    robot_radius: 0.22  # m
    # The body's outline, in place of robot_radius. If algorithm names a grid search, that plans for
    # the circle that the body sweeps when it turns on the spot.
    footprint: ""
    # The least distance between the body and any obstacle, all along a path. auto leaves what
    # follower_node needs for its errors: 0.02 m, or a quarter of a tiny robot's radius, and more
    # round a steered polygon. It adds localisation_error, if that is a number.
    safety_margin: auto  # m
    # How far off the localiser's pose usually is. auto measures that as the robot runs, and keeps
    # it off walls by its lidar. A number also widens the automatic safety_margin by as much. 0
    # takes the pose as exact, and never corrects or doubts it.
    localisation_error: auto  # m
    # How far from an obstacle cells still have a cost. For a body that would fill all of that,
    # costs reach up to 0.33 m beyond the body. 0 gives none.
    inflation_radius: 0.55  # m
    # How fast the inflation's cost decays with the distance from an obstacle.
    cost_scaling_factor: 3.0  # 1/m
    # A cell whose occupancy is at least this is an obstacle.
    occupied_threshold: 65
    # The map is a costmap as Nav2 publishes it. It is read by that scale and not inflated again, so
    # its own inflation sets the clearance unless safety_margin is a number.
    map_is_costmap: false
    # Let paths cross unknown cells, at the highest cost.
    allow_unknown: false
    # Keep the whole body off unknown cells and on the map. auto does so unless allow_unknown is
    # set, and overlooks specks inside free floor. true overlooks none, and overrides allow_unknown.
    # false keeps only the robot's centre off.
    inflate_unknown: auto
    # A map file whose occupied or painted cells the body must also stay out of.
    keepout_mask: ""
    # A map file whose values, from 0 to 100, are the least costs of the cells under them. They
    # block nothing and are not inflated.
    terrain_mask: ""
    # A site file, with named places, zones and rooms.
    site: ""
    # Keep-out, one-way, speed and cost zones, as polygons.
    zones: ""
    # A map file that limits the speed, as for Nav2's SpeedFilter. A value v from 1 to 100 gives
    # speed_mask_base + speed_mask_multiplier x v; a result of 0 or less sets no limit.
    speed_mask: ""
    # The offset in the formula for speed_mask's limit.
    speed_mask_base: 100.0
    # The factor in the formula for speed_mask's limit.
    speed_mask_multiplier: -1.0
    # Read speed_mask's limit as a percentage of max_speed. If false, it is in m/s.
    speed_mask_percent: true
    # Cost layers from other packages, by name, with commas between.
    layers: ""
    # How much to prefer cheap cells: a metre costs 1 + cost_weight x cost / 252. auto is 2, or 0
    # with jps.
    cost_weight: auto
    # How many neighbours of a cell the search steps to. One of: 4, 8.
    connectivity: 8
    # Above 1 the cost may be this many times the optimum, where that makes the search quicker.
    # ara_star begins with it, or with 3 if it is 1 or less.
    heuristic_weight: 1.0
    # How far a start too near an obstacle may travel to get clear. Unless this is 0, a car or a
    # footprint that touches nothing may go up to three body lengths farther, to ease away.
    start_tolerance: 0.25  # m
    # How far a goal or via point may be moved if it cannot be reached.
    goal_tolerance: 0.25  # m
    # How far hybrid_astar may turn a goal that cannot be reached, or would cost a loop. With
    # goal_tolerance 0, it may not.
    yaw_tolerance: 0.1  # rad
    # End heading along the path, whatever the goal's yaw.
    use_final_approach_orientation: false
    # Straighten the path and round its corners.
    smooth: true
    # The path ends with a straight line this long, along the goal's yaw: for a dock or a pallet. If
    # it is negative, the robot backs in. The goal is never moved, and the body may just touch what
    # it docks to.
    approach_distance: 0.0  # m
    # Pass via points at any heading, whatever their yaw.
    free_via_headings: false
    # A car's tightest turn. With 0, the robot may turn on the spot. auto is 0.4 m if motion_model
    # is ackermann, or is auto with algorithm hybrid_astar.
    min_turning_radius: auto  # m
    # The distance between a car's axles. With max_steering_angle it gives a turning radius; if
    # min_turning_radius is set too, the larger of the two holds.
    wheelbase: 0.0  # m
    # A car's largest steering angle. It needs wheelbase.
    max_steering_angle: 0.0  # rad
    # How long a car's steering takes from straight to full lock.
    steering_time: 1.0  # s
    # Let hybrid_astar drive backwards, and any robot reverse at a dock.
    allow_reverse: true
    # A metre in reverse costs this many times a metre forward. Above 1, the robot also reverses
    # only to manoeuvre, unless it has to.
    reverse_penalty: 1.75
    # A change of gear costs as much as driving this many turning radii.
    gear_change_penalty: 0.25
    # A metre at full lock costs this much more than a straight one.
    steering_penalty: 0.1
    # The time limit for one plan. auto is 5 s, or 60 s to cover a floor or to plan for a fleet or a
    # task.
    max_planning_time: auto  # s
    # A map that needs more memory is refused. auto is half of the machine's.
    max_memory: auto  # bytes
