"""Finds masks and zones that lie wholly off a map, which mostly means a wrong origin or unit."""

from collections.abc import Callable, Iterable

from astar_planner.errors import InputError
from astar_planner.maps.frame import GridFrame
from astar_planner.maps.layers import FILES, MASKS, load_mask
from astar_planner.maps.overlay import resample_highest
from astar_planner.maps.voxel_frame import VoxelFrame
from astar_planner.maps.zoning import cells_of
from astar_planner.settings import Settings
from astar_planner.zones import Zone

_MOST_NAMED = 5


def refuse_off_map(frame: GridFrame | VoxelFrame, settings: Settings) -> None:
    """Raise InputError if one of the settings' zones, or all that a mask marks, is off a map."""
    _refuse(_off_map(frame, settings), frame)


def refuse_zones_off_map(frame: GridFrame, zones: Iterable[Zone]) -> None:
    """Raise InputError if one of some zones is wholly off a map."""
    _refuse(_zones_off_map(frame, zones), frame)


class OffMapWarner:
    """Names the masks and zones that a robot's map, which may yet grow or move, does not reach."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._checked: object = None
        self._named: list[str] = []

    def check(self, frame: GridFrame | VoxelFrame, settings: Settings) -> None:
        """Warn, unless the same ones were named last. A window that only rolls is checked once."""
        files = [getattr(settings, name) for name in FILES]
        question = frame.size, frame.resolution, files
        if question == self._checked:
            return
        self._checked = question
        names = _off_map(frame, settings)
        if names and names != self._named:
            self._warn(f"{_sentence(names, frame)}; each holds as soon as the map reaches it")
        self._named = names


def _off_map(frame: GridFrame | VoxelFrame, settings: Settings) -> list[str]:
    if isinstance(frame, VoxelFrame):
        columns, rows, _ = frame.size
        x, y, _ = frame.origin
        frame = GridFrame(rows, columns, frame.resolution, (x, y, 0.0))
    names = []
    for name in MASKS:
        mask = load_mask(name, settings)
        if mask and mask.cells.max() > 0 and not resample_highest(mask, frame).any():
            names.append(f"what is marked on {name} {getattr(settings, name)}")
    return names + _zones_off_map(frame, settings.all_zones())


def _zones_off_map(frame: GridFrame, zones: Iterable[Zone]) -> list[str]:
    return [str(zone) for zone in zones if not cells_of(zone, frame)[1].any()]


def _refuse(names: list[str], frame: GridFrame | VoxelFrame) -> None:
    if names:
        raise InputError(
            f"{_sentence(names, frame)}; check the origin and the units, or leave it out"
        )


def _sentence(names: list[str], frame: GridFrame | VoxelFrame) -> str:
    listed = ", ".join(names[:_MOST_NAMED])
    if len(names) > _MOST_NAMED:
        listed += f" and {len(names) - _MOST_NAMED} more"
    verb = "lies" if len(names) == 1 else "lie"
    return f"{listed} {verb} wholly off the map ({frame.describe_extent()})"
