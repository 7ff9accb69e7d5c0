# For a small quadrotor indoors: flight.launch.py's default. Put your own sizes in a params_file.
/**:
  ros__parameters:
    # A sphere around the tips of the propellers.
    robot_radius: 0.3
    # All the room there is for errors in the pose and in tracking.
    safety_margin: 0.1
    inflation_radius: 0.8
    # The ground. Taking off from it is a move to get clear, which start_tolerance must allow,
    # with enough to spare for coming out from under a shelf.
    floor: 0.0
    start_tolerance: 1.0
    climb_cost: 0.5
    # The sensors have not seen most of the way when a goal is given. Planning through unknown
    # space needs them to see obstacles in time, and a greedier search to stay quick.
    allow_unknown: true
    heuristic_weight: 2.0
    max_speed: 1.0
