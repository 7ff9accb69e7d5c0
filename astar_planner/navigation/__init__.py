"""What a robot does over time, free of ROS and with no clock of its own."""
