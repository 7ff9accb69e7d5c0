# For `sensing:=real`. The rest is at AMCL's defaults, and the launch file gives it the first pose.
amcl:
  ros__parameters:
    base_frame_id: base_link
    # The default spreads the particles as if the wheels were far worse than these.
    alpha1: 0.05
    alpha2: 0.05
    alpha3: 0.05
    alpha4: 0.05
