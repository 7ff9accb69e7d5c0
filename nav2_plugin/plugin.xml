<library path="astar_planner_nav2">
  <class type="astar_planner::Planner" base_class_type="nav2_core::GlobalPlanner">
    <description>A fast, safe global planner for round robots, polygons and cars.</description>
  </class>
</library>
