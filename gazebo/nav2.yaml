# What `nav2:=true` changes in Nav2's stock parameters. The body and the speed come from the robot's
# own file.
controller_server:
  ros__parameters:
    FollowPath:
      # It takes far less of the processor than the stock MPPI, and Gazebo needs that.
      plugin: nav2_regulated_pure_pursuit_controller::RegulatedPurePursuitController
      lookahead_dist: 0.4
      rotate_to_heading_angular_vel: 1.0
local_costmap:
  local_costmap:
    ros__parameters:
      plugins: [obstacle_layer, inflation_layer]
      # The scans are in base_link, on the floor, so the least tilt puts some of them below it.
      obstacle_layer: &scans
        plugin: nav2_costmap_2d::ObstacleLayer
        min_obstacle_height: -1.0
        observation_sources: scan
        scan:
          topic: /scan
          data_type: LaserScan
          clearing: true
          marking: true
          min_obstacle_height: -1.0
          max_obstacle_height: 2.0
global_costmap:
  global_costmap:
    ros__parameters:
      obstacle_layer: *scans
collision_monitor:
  ros__parameters:
    base_frame_id: base_link
bt_navigator:
  ros__parameters:
    # With the stock 20 ms, a computer that is busy with Gazebo would fail goals.
    default_server_timeout: 1000
