"""Plans toward what lies beyond the map: in a larger frame, or one that rolls with the robot."""

import math
from collections.abc import Sequence

import numpy as np

from astar_planner.maps.frame import Floats, GridFrame, Pose
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.planner import Planner

# A widened map has this much unknown floor all round.
_BORDER_M = 5.0
# It reaches at most this far from the robot toward a goal.
_HORIZON_M = 40.0
# A stand-in goal lies this far inside the map, beyond the room that the robot needs to turn.
_INSET_M = 1.0


def widened(own: GridFrame, present: GridFrame, pose: Pose, goals: Sequence[Pose]) -> GridFrame:
    """Return a frame, aligned with the map's `own` frame, that has room for a trip.

    The `present` frame is kept for as long as it has half of the border and of the horizon.
    """
    if all(own.locate(each)[1] for each in (pose, *goals)) and present == own:
        return present

    def box_for(share: float) -> Floats:
        """Return the corners, in cells, of the box with a share of the border and the horizon."""
        places = np.array([each[:2] for each in (pose, *goals)]).clip(-1e15, 1e15)
        offsets = places - places[0]
        scales = np.minimum(share * _HORIZON_M / np.hypot(*offsets.T).clip(1e-9), 1)
        within_horizon = places[0] + offsets * scales[:, None]
        points = np.vstack((own.points_to_grid(within_horizon), (0, 0), own.size))
        border = share * _BORDER_M / own.resolution
        return np.array((points.min(axis=0) - border, points.max(axis=0) + border))

    if _holds(present, own, box_for(0.5)):
        return present
    return _covering(own, box_for(1))


def rolled(present: GridFrame | None, pose: Pose, settings: NavigationSettings) -> GridFrame:
    """Return the rolling window, which moves once the robot is a third of the way to its edge."""
    cells = GridFrame(0, 0, settings.rolling_resolution, (0.0, 0.0, 0.0))
    centre = np.round(cells.to_grid(*pose[:2]))
    half = round(settings.rolling_window / cells.resolution / 2)
    wanted = _covering(cells, np.array((centre - half, centre + half)))
    if present is None or (present.size, present.resolution) != (wanted.size, wanted.resolution):
        return wanted
    inner = np.array((centre - 2 * half / 3, centre + 2 * half / 3))
    return present if _holds(present, cells, inner) else wanted


def stand_in(planner: Planner, pose: Pose, goal: Pose) -> Pose:
    """Return a stand-in for a goal off the map: the place near the edge that is most on the way."""
    frame = planner.frame
    settings = planner.settings
    inset = math.ceil(
        (settings.robot.radius + settings.robot.turning_radius + _INSET_M) / frame.resolution
    )
    inset = min(inset, (min(frame.size) - 1) // 2)
    rim = np.zeros((frame.rows, frame.columns), dtype=np.bool_)
    rim[inset : frame.rows - inset, inset : frame.columns - inset] = True
    rim[inset + 1 : -inset - 1, inset + 1 : -inset - 1] = False
    regions = planner.regions()
    near_robot = regions[frame.around(frame.to_grid(*pose[:2]), inset)]
    reachable = rim & np.isin(regions, near_robot[near_robot > 0])
    candidates = reachable if reachable.any() else rim

    # Points are complex numbers from here on.
    places = np.dot((1, 1j), frame.centre(*candidates.nonzero()))
    here = complex(*pose[:2])
    to_goal = complex(*goal[:2]) - here
    there = here + to_goal * min(1, 1e6 / max(abs(to_goal), 1e-9))
    # Of two places that are equally on the way, the one nearer to the goal wins.
    trip_lengths = np.abs(places - here) + 1.01 * np.abs(there - places)
    place = places[trip_lengths.argmin()]
    x, y = float(place.real), float(place.imag)
    if settings.approach_distance:
        return x, y, float(np.angle(there - place))
    return x, y


def _holds(frame: GridFrame, cells: GridFrame, box: Floats) -> bool:
    """Tell whether `frame` covers a box whose corners are grid points of the frame `cells`."""
    corner = np.array(cells.to_grid(*frame.origin[:2]))
    return bool((box[0] >= corner).all() and (box[1] <= corner + frame.size).all())


def _covering(cells: GridFrame, box: Floats) -> GridFrame:
    """Return the smallest frame, aligned with `cells`, that covers a box of its grid points."""
    low = np.floor(box[0])
    columns, rows = (np.ceil(box[1]) - low).astype(int).tolist()
    x, y = cells.to_world(*low.tolist())
    return GridFrame(rows, columns, cells.resolution, (x, y, cells.origin[2]))
