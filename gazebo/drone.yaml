# For the quadrotor of drone.sdf, on top of flight.launch.py's preset.
/**:
  ros__parameters:
    robot_radius: 0.3
    safety_margin: 0.1
    max_speed: 1.0
    # Gazebo's controller takes velocities alone, so it lags behind a setpoint that speeds up.
    max_acceleration: 0.4
