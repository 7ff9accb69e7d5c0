"""A picture of a map with its site."""

import math

from matplotlib.figure import Figure
from matplotlib.patches import Polygon

from astar_planner.planner import Planner
from astar_planner.sites import PLACE_COLOUR, ROOM_COLOUR, points_of_room
from astar_planner.viz.canvas import draw_costmap, draw_label, draw_zones, thinned
from astar_planner.viz.picture import MAX_PIXELS
from astar_planner.zones import middle_of


def draw_site(planner: Planner, title: str = "") -> Figure:
    """Draw a 2-D costmap with the places, zones and rooms of the planner's site."""
    figure = Figure(figsize=(11, 8), dpi=130, layout="constrained")
    axes = figure.subplots()
    draw_costmap(axes, planner.frame, thinned(planner.costmap, MAX_PIXELS))
    draw_zones(axes, planner.zones)
    for name, room in planner.site.rooms.items():
        points = points_of_room(room)
        if "polygon" in room:
            axes.add_patch(Polygon(points, fill=False, edgecolor=ROOM_COLOUR, linestyle="--"))
            points = (middle_of(points),)
        for point in points:
            draw_label(axes, name, point, ROOM_COLOUR)
    for place in planner.site.places:
        x, y, *yaws = place.pose
        axes.plot(x, y, "o", color=PLACE_COLOUR)
        draw_label(axes, place.name, (x, y), PLACE_COLOUR)
        for yaw in yaws:
            east, north = math.cos(yaw), math.sin(yaw)
            axes.quiver(x, y, east, north, color=PLACE_COLOUR, units="inches", scale=4, width=0.02)
            length = place.approach_distance
            axes.plot((x - length * east, x), (y - length * north, y), ":", color=PLACE_COLOUR)
    axes.set_title(title, parse_math=False)
    return figure
