# For planning while SLAM builds the map: `preset:=slam`.
/**:
  ros__parameters:
    # Goals lie in space that has not been seen yet. Known floor is still preferred.
    allow_unknown: true
    # A goal picked in unknown space may turn out to be in a wall.
    goal_tolerance: 0.5
    # Closing a loop shifts the map under the live obstacles, which leaves ghosts.
    mark_lifetime: 30.0
    # Every update frees cells and so voids the landmarks: they are seldom worth building.
    landmark_period: 120.0
