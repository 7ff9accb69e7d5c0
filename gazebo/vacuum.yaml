# For the robot of vacuum.sdf, on top of cleaning.launch.py's preset.
/**:
  ros__parameters:
    robot_radius: 0.17
    tool_width: 0.34
    max_speed: 0.3
    # Gazebo charges a battery only to 90%.
    battery_resume: 0.85
    # Each launch is a new world, and must not touch the saved job of a real robot.
    job_file: ""
