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
    # Where the robot's pose comes from. One of: tf, odom, initialpose.
    pose_source: tf
    # How long a goal, an initial pose or a scan waits for its transform.
    transform_timeout: 1.0  # s
    # The least time between two background builds of the landmarks.
    landmark_period: 30.0  # s
    # Have planner_node send each path to a Nav2 controller as a FollowPath goal, and cancel it when
    # there is none.
    follow_path: false
    # The controller that follow_path asks for. It may be empty if there is only one.
    controller_id: ""

    # ---- When to replan, when to stop, and how to read scans ----

    # A safe route is kept unless another is cheaper by this many weighted metres.
    replan_margin: 0.5  # m
    # A robot farther than this from its path gets a new one.
    stray_distance: 0.5  # m
    # A robot this near the end of its path has arrived.
    arrival_tolerance: 0.25  # m
    # Repair a route with D* Lite once A* has found it. If false, A* does all the work.
    repair: true
    # A pose older than this stops the robot. 0 turns the check off.
    pose_timeout: 2.0  # s
    # If a change in the map takes longer than this to deal with, the robot stops meanwhile. 0 turns
    # the check off.
    reaction_timeout: 1.0  # s
    # Mark and clear live obstacles from the lidar.
    use_scan: true
    # Once a scan has been heard, this long without a usable one stops the robot. 0 turns the check
    # off.
    scan_timeout: 2.0  # s
    # How far from the sensor cells are marked and cleared.
    scan_range: 5.0  # m
    # A hit this near in front of a wall of the map is taken for that wall. 0 marks every hit.
    scan_noise: 0.03  # m
    # While there is no path, live obstacles that have not been seen for this long are forgotten,
    # but for those within 2 m of the robot. 0 keeps them.
    blocked_mark_lifetime: 10.0  # s
    # A live obstacle that has not been seen for this long is forgotten. 0 keeps it until a beam
    # passes through it.
    mark_lifetime: 0.0  # s

    # ---- How to plan ----

    # The search. dstar_lite keeps its work for as long as the goal stays the same. hybrid_astar is
    # for a robot that must steer, or is not round. One of: astar, dijkstra, greedy, bidirectional,
    # jps, theta_star, ara_star, dstar_lite, hybrid_astar.
    algorithm: astar
    # The estimate that guides a search over cells. auto is the best that never overestimates:
    # landmarks while there are any, else octile, or manhattan with connectivity 4; for theta_star,
    # euclidean. One of: auto, zero, manhattan, euclidean, chebyshev, octile, landmarks.
    heuristic: auto
    # Radius of the robot's body.
    robot_radius: 0.22  # m
    # The body's outline, in place of robot_radius. A grid search plans for the circle that it
    # sweeps when it turns on the spot; hybrid_astar checks the polygon itself.
    footprint: ""
    # Added to the radius. auto is half a cell's diagonal, the least that keeps the body off every
    # occupied cell; 0 gives Nav2's costmap. With hybrid_astar, auto is 0.
    safety_margin: auto  # m
    # How far from an obstacle cells still have a cost.
    inflation_radius: 0.55  # m
    # How fast that cost decays with distance.
    cost_scaling_factor: 3.0  # 1/m
    # Occupancy from which a cell is an obstacle.
    occupied_threshold: 65
    # The map is a costmap as Nav2 publishes it. It is read by that scale and not inflated again, so
    # its own inflation sets the clearance.
    map_is_costmap: false
    # Let paths cross unknown cells, at the highest cost.
    allow_unknown: false
    # Keep the whole body off unknown cells. Overrides allow_unknown.
    inflate_unknown: false
    # A map file whose occupied cells the body must also stay out of.
    keepout_mask: ""
    # A map file whose values, from 0 to 100, are the least costs of the cells under them. They
    # block nothing and are not inflated.
    terrain_mask: ""
    # How much to prefer cheap cells: a metre costs 1 + cost_weight x cost / 252. auto is 2, or 0
    # with jps.
    cost_weight: auto
    # Neighbours that the search steps to. One of: 4, 8.
    connectivity: 8
    # Above 1 the search is quicker, and its cost at most this many times the optimum. ara_star
    # begins with it, or with 3 if it is 1 or less.
    heuristic_weight: 1.0
    # How far a start too near an obstacle may travel to get clear, never getting nearer.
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
    # The tightest turn for hybrid_astar. With 0, it may turn on the spot.
    min_turning_radius: 0.4  # m
    # With max_steering_angle, gives the turning radius in place of that.
    wheelbase: 0.0  # m
    # The steering limit that goes with wheelbase.
    max_steering_angle: 0.0  # rad
    # Let hybrid_astar drive backwards.
    allow_reverse: true
    # A metre in reverse costs this many times a metre forward.
    reverse_penalty: 1.75
    # A change of gear costs as much as driving this many turning radii.
    gear_change_penalty: 0.25
    # A metre at full lock costs this much more than a straight one.
    steering_penalty: 0.1
    # Time limit for one plan. auto is 5 s, or 60 s to cover a floor or plan for a fleet or a task.
    max_planning_time: auto  # s
    # A map that needs more memory is refused. auto is half of the machine's.
    max_memory: auto  # bytes
