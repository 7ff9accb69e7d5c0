"""Routes on a graph of lanes or roads, read from GeoJSON."""

from astar_planner.routes.geojson import load_route_graph
from astar_planner.routes.graph import Edge, RouteGraph
from astar_planner.routes.planning import GraphRoute, plan_route

__all__ = ["Edge", "GraphRoute", "RouteGraph", "load_route_graph", "plan_route"]
