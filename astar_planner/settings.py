"""How a setting is declared, and the planner's own settings.

One declaration gives a setting's keyword, flag, ROS parameter and row in the docs. The other parts
of the package declare their own groups of settings in the same way.
"""

import difflib
import json
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import Field, asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from astar_planner.errors import InputError, shown
from astar_planner.registry import ALGORITHMS, LAYERS, Algorithm, Registry
from astar_planner.robot import TRACKING_ERROR_M, MotionModel, Polygon, Robot
from astar_planner.sites import Site, load_site, site_setting
from astar_planner.zones import Zone, load_zones, parse_zones, zones_setting

AUTO = "auto"
_TRUTHS = {"true": True, "yes": True, "on": True, "1": True}
_TRUTHS |= {"false": False, "no": False, "off": False, "0": False}


@dataclass(frozen=True)
class Spec:
    """What one setting means and which values it takes, typed or as text."""

    kind: type
    description: str
    unit: str = ""
    limits: tuple[float, float] | None = None
    choices: tuple[Any, ...] | Registry[Any] = ()
    automatic: bool = False
    """Whether None, or the word `auto`, leaves the value to the planner."""
    parser: Callable[[Any], Any] | None = None
    """A function that parses a value with parts, such as a list of zones, and words its errors."""
    form: str = "a YAML list, or a file of one"
    """What `parser` accepts, in words."""

    @property
    def allowed(self) -> str:
        """The values that are accepted, in words."""
        if self.parser:
            return self.form
        if self.kind is list:
            return f"names from those that are installed ({', '.join(self.choices) or 'none'})"
        if self.choices:
            *others, last = map(str, (AUTO, *self.choices) if self.automatic else self.choices)
            return f"{', '.join(others)} or {last}"
        if self.limits:
            noun = "a whole number" if self.kind is int else "a number"
            words = f"{noun} from {self.limits[0]:g} to {self.limits[1]:g} {self.unit}".strip()
            return f"{words}, or {AUTO}" if self.automatic else words
        polygon = "a polygon of three or more corners, as [[x, y], ...] in metres"
        truth = f"true, false or {AUTO}" if self.automatic else "true or false"
        return {bool: truth, str: "text", tuple: polygon}[self.kind]

    def parse(self, name: str, value: Any) -> Any:
        """Return a value in the setting's own type. Raises InputError if it is not allowed."""
        if self.parser:
            return self.parser(value)
        if self.automatic and (value is None or str(value).lower() == AUTO):
            return AUTO if self.kind is str else None
        try:
            parsed = _PARSERS[self.kind](value)
            if self.choices:
                parsed = parsed.lower() if isinstance(parsed, str) else parsed
                if all(
                    each in self.choices for each in (parsed if self.kind is list else [parsed])
                ):
                    return parsed
            elif self.limits is None or self.limits[0] <= parsed <= self.limits[1]:
                return parsed
        except (KeyError, TypeError, ValueError, OverflowError):
            pass
        raise InputError(f"{name} must be {self.allowed}, not {shown(value)}")


def _number(value: Any) -> float:
    if isinstance(value, bool):
        raise TypeError(value)
    return float(value)


def _whole_number(value: Any) -> int:
    number = _number(value)
    if not number.is_integer():
        raise ValueError(value)
    return int(number)


def _text(value: Any) -> str:
    return "" if value is None else os.fsdecode(value)


def _polygon(value: Any) -> Polygon | None:
    if isinstance(value, str):
        value = json.loads(value or "[]")
    if value is None or len(value) == 0:
        return None
    corners = np.array(value, dtype=float)
    if corners.shape[1:] != (2,) or len(corners) < 3 or not (np.abs(corners) < 1e9).all():
        raise ValueError(value)
    return tuple((x, y) for x, y in corners.tolist())


def _names(value: Any) -> tuple[str, ...]:
    text = value if isinstance(value, str) else " ".join(value or ())
    return tuple(re.findall(r"[^\s,\[\]\"']+", text.lower()))


_PARSERS: dict[type, Any] = {
    bool: lambda value: _TRUTHS[str(value).lower()],
    int: _whole_number,
    float: _number,
    str: _text,
    tuple: _polygon,
    list: _names,
}


def setting(default: Any, description: str, kind: type | None = None, **details: Any) -> Any:
    """Declare one field of a `SettingGroup`."""
    spec = Spec(kind or type(default), description, **details)
    return field(default=default, metadata={"spec": spec})


@dataclass(frozen=True)
class SettingGroup:
    """Settings that check and convert their values when they are made."""

    def __post_init__(self) -> None:
        for item in fields(self):
            parsed = spec_of(item).parse(item.name, getattr(self, item.name))
            object.__setattr__(self, item.name, parsed)

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any], base: "SettingGroup | None" = None) -> Self:
        """Return the defaults, or `base`, with some values. Raises InputError for a wrong name."""
        require_known(values, cls)
        if isinstance(base, cls):
            return replace(base, **values) if values else base
        if not isinstance(base, SettingGroup | None):
            raise InputError(f"settings must be keywords or a Settings, not {shown(base)}")
        return cls(**{**(asdict(base) if base else {}), **values})

    @classmethod
    def picked_from(cls, values: Mapping[str, Any]) -> Self:
        """Return this group's settings, taken from a mapping that may hold others too."""
        return cls(**{item.name: values[item.name] for item in fields(cls) if item.name in values})


def require_known(names: Iterable[str], *groups: type[SettingGroup]) -> None:
    """Raise InputError, with a suggestion, for a name that none of the groups has."""
    known = [item.name for group in groups for item in fields(group)]
    for name in names:
        if name not in known:
            near = difflib.get_close_matches(name.lower(), known, n=1)
            advice = f"did you mean {near[0]}?" if near else f"there are {', '.join(known)}"
            raise InputError(f"there is no setting '{name}'; {advice}")


def spec_of(item: Field[Any]) -> Spec:
    """Return the declaration of one of `dataclasses.fields(group)`."""
    return item.metadata["spec"]


def as_parameter(item: Field[Any], value: Any) -> Any:
    """Return a setting's value in a type that ROS parameters have."""
    if value in (None, ()):
        return AUTO if spec_of(item).automatic else ""
    return json.dumps(value) if isinstance(value, tuple) else value


def shown_default(item: Field[Any]) -> str:
    """Return a setting's default, as a user would type it."""
    if spec_of(item).automatic:
        return AUTO
    return "none" if item.default in (None, "", ()) else str(item.default).lower()


HEURISTICS = ("zero", "manhattan", "euclidean", "chebyshev", "octile", "landmarks")
# A tiny robot is slower and sees finer, so its automatic margin is at most this share of its
# radius.
_MOST_MARGIN_RADII = 0.25
_USUAL_TURNING_RADIUS_M = 0.4
# As far as the default inflation_radius reaches beyond the default body.
_LEAST_SLOPE_M = 0.33
DISTANCE: dict[str, Any] = {"unit": "m", "limits": (0.0, 10_000.0)}
DURATION: dict[str, Any] = {"unit": "s", "limits": (0.0, 1e9)}


def top_speed_setting() -> Any:
    """Declare `max_speed`, which both the choice of a route and its timing depend on."""
    about = "The robot's top speed. Routes count a slower speed zone by the time that it takes."
    return setting(0.5, about, unit="m/s", limits=(0.01, 100.0))


@dataclass(frozen=True)
class Settings(SettingGroup):
    """How to plan: the robot's body, the costs, the search and its limits.

    Each field is a setting, which `docs/settings.md` describes with its unit and its range. A value
    may also be given as text, as in a parameter file.

    Raises:
        InputError: A value is outside its range, or two settings contradict each other.
    """

    algorithm: str = setting(
        AUTO,
        "The search to plan with. auto is astar for a disc and hybrid_astar for a car. For a "
        "footprint it is astar where the circle round it has room, and else hybrid_astar.",
        choices=ALGORITHMS,
        automatic=True,
    )
    motion_model: str = setting(
        AUTO,
        "How the robot moves. auto is ackermann given a wheelbase or a turning radius, and else "
        "differential.",
        choices=tuple(model.value for model in MotionModel),
        automatic=True,
    )
    heuristic: str = setting(
        AUTO,
        "The estimate that guides a search over cells. auto is the best that never overestimates: "
        "landmarks while there are any, else octile, or manhattan with connectivity 4; for "
        "theta_star, euclidean.",
        choices=(AUTO, *HEURISTICS),
    )
    robot_radius: float = setting(0.22, "The radius of a round robot's body.", **DISTANCE)
    footprint: Polygon | None = setting(
        None,
        "The body's outline, in place of robot_radius. If algorithm names a grid search, that "
        "plans for the circle that the body sweeps when it turns on the spot.",
        tuple,
    )
    safety_margin: float | None = setting(
        None,
        "The least distance between the body and any obstacle, all along a path. auto leaves "
        "what follower_node needs for its errors: 0.02 m, or a quarter of a tiny robot's radius, "
        "and more round a steered polygon. It adds localisation_error, if that is a number.",
        float,
        automatic=True,
        **DISTANCE,
    )
    localisation_error: float | None = setting(
        None,
        "How far off the localiser's pose usually is. auto measures that as the robot runs, and "
        "keeps it off walls by its lidar. A number also widens the automatic safety_margin by as "
        "much. 0 takes the pose as exact, and never corrects or doubts it.",
        float,
        automatic=True,
        unit="m",
        limits=(0.0, 10.0),
    )
    inflation_radius: float = setting(
        0.55,
        "How far from an obstacle cells still have a cost. For a body that would fill all of "
        "that, costs reach up to 0.33 m beyond the body. 0 gives none.",
        **DISTANCE,
    )
    cost_scaling_factor: float = setting(
        3.0,
        "How fast the inflation's cost decays with the distance from an obstacle.",
        unit="1/m",
        limits=(0.0, 1000.0),
    )
    occupied_threshold: int = setting(
        65, "A cell whose occupancy is at least this is an obstacle.", limits=(1, 100)
    )
    map_is_costmap: bool = setting(
        False,
        "The map is a costmap as Nav2 publishes it. It is read by that scale and not inflated "
        "again, so its own inflation sets the clearance unless safety_margin is a number.",
    )
    allow_unknown: bool = setting(False, "Let paths cross unknown cells, at the highest cost.")
    inflate_unknown: bool | None = setting(
        None,
        "Keep the whole body off unknown cells and on the map. auto does so unless allow_unknown "
        "is set, and overlooks specks inside free floor. true overlooks none, and overrides "
        "allow_unknown. false keeps only the robot's centre off.",
        bool,
        automatic=True,
    )
    keepout_mask: str = setting(
        "", "A map file whose occupied or painted cells the body must also stay out of."
    )
    terrain_mask: str = setting(
        "",
        "A map file whose values, from 0 to 100, are the least costs of the cells under them. "
        "They block nothing and are not inflated.",
    )
    site: str = setting("", "A site file, with named places, zones and rooms.", parser=site_setting)
    zones: str = setting(
        "", "Keep-out, one-way, speed and cost zones, as polygons.", parser=zones_setting
    )
    speed_mask: str = setting(
        "",
        "A map file that limits the speed, as for Nav2's SpeedFilter. A value v from 1 to 100 "
        "gives speed_mask_base + speed_mask_multiplier x v; a result of 0 or less sets no limit.",
    )
    speed_mask_base: float = setting(
        100.0, "The offset in the formula for speed_mask's limit.", limits=(-1000.0, 1000.0)
    )
    speed_mask_multiplier: float = setting(
        -1.0, "The factor in the formula for speed_mask's limit.", limits=(-1000.0, 1000.0)
    )
    speed_mask_percent: bool = setting(
        True, "Read speed_mask's limit as a percentage of max_speed. If false, it is in m/s."
    )
    layers: tuple[str, ...] = setting(
        (),
        "Cost layers from other packages, by name, with commas between.",
        list,
        choices=LAYERS,
    )
    cost_weight: float | None = setting(
        None,
        "How much to prefer cheap cells: a metre costs 1 + cost_weight x cost / 252. auto is 2, "
        "or 0 with jps.",
        float,
        automatic=True,
        limits=(0.0, 1000.0),
    )
    connectivity: int = setting(
        8, "How many neighbours of a cell the search steps to.", choices=(4, 8)
    )
    heuristic_weight: float = setting(
        1.0,
        "Above 1 the cost may be this many times the optimum, where that makes the search quicker. "
        "ara_star begins with it, or with 3 if it is 1 or less.",
        limits=(0.0, 1000.0),
    )
    start_tolerance: float = setting(
        0.25,
        "How far a start too near an obstacle may travel to get clear. Unless this is 0, a car or "
        "a footprint that touches nothing may go up to three body lengths farther, to ease away.",
        **DISTANCE,
    )
    goal_tolerance: float = setting(
        0.25, "How far a goal or via point may be moved if it cannot be reached.", **DISTANCE
    )
    yaw_tolerance: float = setting(
        0.1,
        "How far hybrid_astar may turn a goal that cannot be reached, or would cost a loop. With "
        "goal_tolerance 0, it may not.",
        unit="rad",
        limits=(0.0, 3.2),
    )
    use_final_approach_orientation: bool = setting(
        False, "End heading along the path, whatever the goal's yaw."
    )
    smooth: bool = setting(True, "Straighten the path and round its corners.")
    approach_distance: float = setting(
        0.0,
        "The path ends with a straight line this long, along the goal's yaw: for a dock or a "
        "pallet. If it is negative, the robot backs in. The goal is never moved, and the body may "
        "just touch what it docks to.",
        unit="m",
        limits=(-10_000.0, 10_000.0),
    )
    free_via_headings: bool = setting(False, "Pass via points at any heading, whatever their yaw.")
    min_turning_radius: float | None = setting(
        None,
        "A car's tightest turn. With 0, the robot may turn on the spot. auto is 0.4 m if "
        "motion_model is ackermann, or is auto with algorithm hybrid_astar.",
        float,
        automatic=True,
        **DISTANCE,
    )
    wheelbase: float = setting(
        0.0,
        "The distance between a car's axles. With max_steering_angle it gives a turning radius; if "
        "min_turning_radius is set too, the larger of the two holds.",
        **DISTANCE,
    )
    max_steering_angle: float = setting(
        0.0, "A car's largest steering angle. It needs wheelbase.", unit="rad", limits=(0.0, 1.57)
    )
    steering_time: float = setting(
        1.0,
        "How long a car's steering takes from straight to full lock.",
        unit="s",
        limits=(0.0, 60.0),
    )
    allow_reverse: bool = setting(
        True, "Let hybrid_astar drive backwards, and any robot reverse at a dock."
    )
    reverse_penalty: float = setting(
        1.75,
        "A metre in reverse costs this many times a metre forward. Above 1, the robot also "
        "reverses only to manoeuvre, unless it has to.",
        limits=(1.0, 1e9),
    )
    gear_change_penalty: float = setting(
        0.25,
        "A change of gear costs as much as driving this many turning radii.",
        limits=(0.0, 1e9),
    )
    steering_penalty: float = setting(
        0.1, "A metre at full lock costs this much more than a straight one.", limits=(0.0, 1000.0)
    )
    max_planning_time: float | None = setting(
        None,
        "The time limit for one plan. auto is 5 s, or 60 s to cover a floor or to plan for a fleet "
        "or a task.",
        float,
        automatic=True,
        unit="s",
        limits=(1e-9, 1e9),
    )
    max_memory: float | None = setting(
        None,
        "A map that needs more memory is refused. auto is half of the machine's.",
        float,
        automatic=True,
        unit="bytes",
        limits=(1.0, 1e18),
    )
    max_speed: float = top_speed_setting()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.map_is_costmap and self.inflate_unknown:
            raise InputError(
                "inflate_unknown cannot be used with map_is_costmap: it is not inflated"
            )
        if (self.wheelbase > 0) != (self.max_steering_angle > 0):
            raise InputError("wheelbase and max_steering_angle must be given together")
        if not isinstance(self.traits, Algorithm):
            raise InputError(f"algorithm {self.algorithm} is not registered as an Algorithm")
        for name in ("cost_weight", "terrain_mask"):
            if getattr(self, name):
                self.require_costs(f"{name} {getattr(self, name)}")
        if self.connectivity == 4:
            self.require_costs("connectivity 4")
        if self.approach_distance and self.use_final_approach_orientation:
            raise InputError(
                "approach_distance ends along the goal's yaw, which use_final_approach_orientation "
                "ignores; set only one"
            )
        if self.approach_distance < 0 and not self.allow_reverse:
            raise InputError("a negative approach_distance backs in, so it needs allow_reverse")
        self._require_motion()

    def all_zones(self, site: Site | None = None) -> tuple[Zone, ...]:
        """Read the zones of `site`, and then those of `zones`.

        Args:
            site: What the setting `site` holds, if the caller has read that already.

        Raises:
            InputError: A file cannot be read, or a zone is malformed or contradicts another.
        """
        of_site = (site or load_site(self.site)).zones
        own = load_zones(self.zones)
        return parse_zones([*of_site, *own]) if of_site and own else of_site + own

    def plans_as(self, other: "Settings") -> bool:
        """Tell whether other settings give the same paths. Only speed limits make speed matter.

        Args:
            other: The settings to compare with.
        """
        may_have_limits = self.site or self.zones or self.speed_mask
        return other == (self if may_have_limits else replace(self, max_speed=other.max_speed))

    def _require_motion(self) -> None:
        """Refuse a motion model that contradicts itself, or that the search cannot keep to."""
        model = self.motion_model
        car = self._sign_of_a_car
        if car and model not in (AUTO, "ackermann"):
            raise InputError(f"{car} is for a car, but motion_model is {model}; leave one out")
        if car and not (self.wheelbase or self.min_turning_radius != 0):
            raise InputError(f"{car} cannot turn on the spot, so min_turning_radius cannot be 0")
        if car and not self.traits.steers:
            raise InputError(
                f"algorithm {self.algorithm} cannot keep to a turning radius, which {car} asks "
                "for; set algorithm to auto or hybrid_astar"
            )
        for name, kept in (("connectivity", (8,)), ("heuristic", (AUTO, "landmarks"))):
            if self.traits.steers and getattr(self, name) not in kept:
                raise InputError(
                    f"{name} {getattr(self, name)} is for a grid search, but this robot is "
                    f"planned for with {self.chosen_algorithm}; leave it out"
                )

    @property
    def _sign_of_a_car(self) -> str:
        if self.motion_model == "ackermann":
            return "motion_model ackermann"
        names = (name for name in ("wheelbase", "min_turning_radius") if getattr(self, name))
        return next((f"{name} {getattr(self, name):g} m" for name in names), "")

    def require_costs(self, what: str) -> None:
        """Raise InputError, about `what`, if the algorithm knows only a uniform grid."""
        if not self.traits.uses_costs:
            raise InputError(
                f"{self.algorithm} cannot follow {what}: it plans on free and blocked cells alone, "
                "8-connected; leave that out, or use algorithm astar"
            )

    @cached_property
    def chosen_algorithm(self) -> str:
        """`algorithm`, with auto resolved. A costmap's own inflation keeps no circle clear."""
        if self.algorithm != AUTO:
            return self.algorithm
        steers = self._sign_of_a_car or (self.footprint and self.map_is_costmap)
        return "hybrid_astar" if steers else "astar"

    @cached_property
    def traits(self) -> Algorithm:
        """The record of that algorithm."""
        return ALGORITHMS[self.chosen_algorithm]

    @cached_property
    def outline(self) -> Self | None:
        """The settings to fall back on where a footprint's circle has no room."""
        falls_back = self.algorithm == AUTO and self.footprint and not self.traits.steers
        return self._for_outline() if falls_back else None

    def _for_outline(self) -> Self:
        search: dict[str, Any] = {"algorithm": "hybrid_astar", "heuristic": AUTO, "connectivity": 8}
        return replace(self, **search, min_turning_radius=0.0, cost_weight=self.cost_factor)

    @cached_property
    def robot(self) -> Robot:
        """The body, and how it moves."""
        radius = self.robot_radius
        if self.footprint is not None:
            radius = max(math.hypot(x, y) for x, y in self.footprint)
        motion_model = MotionModel.DIFFERENTIAL
        if self._turning_radius:
            motion_model = MotionModel.ACKERMANN
        elif self.motion_model == MotionModel.OMNIDIRECTIONAL:
            motion_model = MotionModel.OMNIDIRECTIONAL
        return Robot(
            motion_model=motion_model,
            radius=radius,
            footprint=self.footprint,
            turning_radius=self._turning_radius,
            steering_rate=self._steering_rate,
        )

    @property
    def _turning_radius(self) -> float:
        """The largest that any setting asks for, in metres; 0 if the robot turns on the spot."""
        if self.wheelbase:
            at_full_lock = self.wheelbase / math.tan(self.max_steering_angle)
            return max(at_full_lock, self.min_turning_radius or 0.0)
        if self.min_turning_radius is not None:
            return self.min_turning_radius
        names_a_steered_search = self.algorithm != AUTO and self.traits.steers
        if self.motion_model == "ackermann" or (
            self.motion_model == AUTO and names_a_steered_search
        ):
            return _USUAL_TURNING_RADIUS_M
        return 0.0

    @property
    def _steering_rate(self) -> float:
        """How much the curvature can change in a second, in 1/m; infinite unless it is a car."""
        if not (self._turning_radius and self.steering_time):
            return math.inf
        if self.wheelbase:
            # The curvature changes most slowly where the wheels are straight.
            return self.max_steering_angle / self.wheelbase / self.steering_time
        return 1 / self._turning_radius / self.steering_time

    @cached_property
    def plans_headings(self) -> bool:
        """Whether the search plans the body's heading too, and so checks its exact outline."""
        return self.traits.steers

    @property
    def tracking_margin(self) -> float:
        """How many metres the follower's errors can move any part of the body; 0 for a point."""
        robot = self.robot
        sideways = min(TRACKING_ERROR_M, _MOST_MARGIN_RADII * robot.radius)
        if self.plans_headings and robot.footprint is not None:
            return sideways + robot.heading_error * robot.radius
        return sideways

    @property
    def margin(self) -> float:
        """Metres that the body keeps from every obstacle: `safety_margin`, with auto resolved."""
        if self.safety_margin is not None:
            return self.safety_margin
        return self.tracking_margin + (self.localisation_error or 0.0)

    @property
    def preferred_margin(self) -> float:
        """Metres that the body keeps from obstacles where there is room. At least `margin`."""
        return self.margin

    def inflation_for(self, clearance: float) -> float:
        """How far from an obstacle cells have a cost, in metres.

        That is `inflation_radius`, unless it would not reach past the `clearance` in metres that
        the robot's centre must keep anyway.
        """
        if self.inflation_radius == 0 or self.inflation_radius > clearance:
            return self.inflation_radius
        return clearance + min(self.inflation_radius, _LEAST_SLOPE_M)

    @property
    def cost_factor(self) -> float:
        """`cost_weight`, with auto resolved."""
        if self.cost_weight is None:
            return 2.0 if self.traits.uses_costs else 0.0
        return self.cost_weight

    @property
    def grid_heuristic(self) -> str:
        """`heuristic`, where auto is left only if it means the landmarks or the grid's distance."""
        is_own = self.traits.fixed_heuristic or self.heuristic == AUTO
        return self.traits.heuristic if is_own else self.heuristic

    @property
    def uses_landmarks(self) -> bool:
        """Whether the search would, if there were any."""
        return self.grid_heuristic in (AUTO, "landmarks")

    @cached_property
    def plan_time_limit(self) -> float:
        """Seconds for one path."""
        return self.max_planning_time or 5.0

    @property
    def job_time_limit(self) -> float:
        """Seconds for a cleaning route, a fleet's schedule or a task."""
        return self.max_planning_time or 60.0

    @property
    def lethal_threshold(self) -> int:
        """The map value from which a cell is an obstacle."""
        return 100 if self.map_is_costmap else self.occupied_threshold

    @property
    def barred_threshold(self) -> int:
        """The map value from which the robot's centre may not be in a cell."""
        return 99 if self.map_is_costmap else self.occupied_threshold

    @property
    def avoids_unknown(self) -> bool:
        """Whether the whole body keeps off unknown space. A costmap has had its own inflation."""
        if self.inflate_unknown is None:
            return not (self.allow_unknown or self.map_is_costmap)
        return self.inflate_unknown

    @property
    def crosses_unknown(self) -> bool:
        """Whether a path may enter unknown cells."""
        return self.allow_unknown and not self.inflate_unknown
