"""The plugin's section of the planner server's parameters."""

import difflib
import re
from dataclasses import fields
from typing import Any

from astar_planner.errors import InputError
from astar_planner.maps.layers import refuse_speed_limits, require_files
from astar_planner.nav2 import stock
from astar_planner.navigation.settings import NODE_GROUPS, NavigationSettings
from astar_planner.settings import AUTO, Settings, as_parameter, spec_of

_OF_ROUTES = ("replan_margin", "stray_distance", "repair")
# The top speed matters only to speed zones, which the plugin refuses.
_FIELDS = {item.name: item for item in fields(Settings) if item.name != "max_speed"}
_FIELDS |= {item.name: item for item in fields(NavigationSettings) if item.name in _OF_ROUTES}
OURS = frozenset(_FIELDS)
_NODE_NAMES = frozenset(item.name for group in NODE_GROUPS for item in fields(group))
OF_THE_NODE = _NODE_NAMES.difference(OURS, stock.LOOK_ALIKES)
"""The settings of planner_node for jobs that Nav2 does itself, but for names that Nav2 has too."""
WARNING = "warning: "
"""The start of a line that the C++ half logs as a warning."""

# A misspelling of one of these is refused, since to ignore it would change the paths.
_WITH_EFFECT = OURS.union(["tolerance", "replaces"], *stock.VEHICLE.values())

# Nav2's own default, and what leaves obstacles and their costs to its costmap.
_DEFAULTS = {"allow_unknown": True, "occupied_threshold": 100, "inflation_radius": 0.0}
# Unless they are given, these follow from the costmap or from Nav2's names.
_DERIVED = {"robot_radius", "footprint", *stock.SYNONYMS.values()}
_DERIVED |= {"algorithm", "min_turning_radius", "allow_reverse", "reverse_penalty", "motion_model"}


class Section:
    """The plugin's parameters, parsed into settings.

    Raises:
        InputError: A value is not allowed, or a name looks like a misspelling of a setting.
    """

    def __init__(self, values: stock.Values) -> None:
        self.values = dict(values)
        given = {name: value for name, value in values.items() if value not in (AUTO, None)}
        self._replaced = replaced = stock.replaced_planner(given)
        self._of_nav2 = {"replaces", *stock.SYNONYMS, *stock.VEHICLE.get(replaced, ())}
        self.notes: list[str] = []
        """The notes about the parameters that should be logged once."""
        own = {name: value for name, value in given.items() if name in OURS}
        if own.get("motion_model") in stock.MPPI_MOTION_MODELS:
            del own["motion_model"]
        if unused := sorted(given.keys() - own.keys() - self._of_nav2 - {"plugin"}):
            for name in unused:
                _require_foreign(name)
            listed = ", ".join(unused)
            self.notes.append(f"{WARNING}these parameters have no effect on this planner: {listed}")

        penalty = own.get("reverse_penalty")
        if isinstance(penalty, float | int) and 0 <= penalty < 1:
            self.notes.append(f"reverse_penalty {penalty:g} is taken as 1, the least there is")
            own["reverse_penalty"] = 1.0
        self.has_body = bool(own.get("footprint")) or "robot_radius" in own
        """Whether the section describes a body, to be used in place of the costmap's footprint."""
        vehicle = stock.vehicle_of(replaced, given)
        for name in _overridden_by(own):
            vehicle.pop(name, None)
        defaults = _DEFAULTS | {"goal_tolerance": stock.TOLERANCES[replaced]}
        self.settings = Settings.picked_from(defaults | vehicle | _synonyms(given) | own)
        self.navigation = NavigationSettings.picked_from(own)
        require_files(self.settings)
        refuse_speed_limits(self.settings)

    def declarations(self) -> list[tuple[str, Any, str]]:
        """Return the name, the default and the description of each parameter that has an effect."""
        found = []
        for name, item in _FIELDS.items():
            default = AUTO if name in _DERIVED else _DEFAULTS.get(name, item.default)
            found.append((name, as_parameter(item, default), spec_of(item).description))
        tolerance = stock.TOLERANCES[self._replaced]
        found.append(("tolerance", tolerance, "Nav2's name for goal_tolerance."))
        for name in sorted(self._of_nav2 & self.values.keys() - {"tolerance"}):
            found.append((name, self.values[name], "As in the planner that this one replaces."))
        return found


def _overridden_by(own: stock.Values) -> tuple[str, ...]:
    """Return the names of the replaced planner's motion settings that `own` overrides."""
    settings = Settings.picked_from(own)
    if settings.robot.turning_radius:
        return "motion_model", "reverse_penalty"
    return ("algorithm", "min_turning_radius") if settings.motion_model != AUTO else ()


def _synonyms(given: stock.Values) -> dict[str, Any]:
    return {
        ours: spec_of(_FIELDS[ours]).parse(name, given[name])
        for name, ours in stock.SYNONYMS.items()
        if name in given
    }


def _require_foreign(name: str) -> None:
    """Raise InputError if an unused name was meant for this planner, and not for another."""
    if name in OF_THE_NODE:
        raise InputError(f"{name} is a setting of planner_node; inside Nav2, that is Nav2's job")
    if name in _WITH_EFFECT or name in stock.LOOK_ALIKES:
        return
    near = difflib.get_close_matches(name.lower(), _WITH_EFFECT, n=1, cutoff=0.85)
    # A whole word more, as in xy_goal_tolerance, makes another name and not a misspelling.
    if near and not _words(name) > _words(near[0]):
        raise InputError(f"there is no setting '{name}'; did you mean {near[0]}?")


def _words(name: str) -> set[str]:
    return set(re.findall("[a-z0-9]+", name.lower()))
