"""What the parameters of Nav2's own planners say, in our settings."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from astar_planner.errors import InputError, shown
from astar_planner.settings import DISTANCE, Spec

Values = Mapping[str, Any]

NAVFN = "NavfnPlanner"
THETA = "ThetaStarPlanner"
SMAC_2D = "SmacPlanner2D"
HYBRID = "SmacPlannerHybrid"
LATTICE = "SmacPlannerLattice"
TOLERANCES = {NAVFN: 0.5, THETA: 0.25, SMAC_2D: 0.125, HYBRID: 0.25, LATTICE: 0.25}
"""Each planner's default `tolerance`. Theta* has none, and gets ours."""

SYNONYMS = {
    "tolerance": "goal_tolerance",
    "smooth_path": "smooth",
    "cost_penalty": "cost_weight",
    "cost_travel_multiplier": "cost_weight",
}
VEHICLE = {
    HYBRID: ("minimum_turning_radius", "motion_model_for_search"),
    LATTICE: ("lattice_filepath", "allow_reverse_expansion"),
}
"""For each of Nav2's planners, the parameters that describe the vehicle."""

_STEERED_TUNING = (
    "angle_quantization_bins",
    "analytic_expansion_ratio",
    "change_penalty",
    "non_straight_penalty",
)
LOOK_ALIKES = ("allow_reversing", "map_frame", "rolling_window", "smoother", "transform_timeout")
"""Parameters of Nav2's, from Foxy to 1.5, that would be taken for a mistaken setting of ours."""
MPPI_MOTION_MODELS = ("DiffDrive", "Omni", "diff_drive", "omni")
"""The values of the MPPI controller's `motion_model` that our setting of that name lacks."""

_MOTION_MODEL = Spec(str, "", choices=("dubin", "reeds_shepp"))
_LATTICE_MODEL = Spec(str, "", choices=("ackermann", "diff", "omni"))
_MOTION_MODELS = {"diff": "differential", "omni": "omnidirectional"}
_RADIUS = Spec(float, "", **DISTANCE)


def stock_planner(plugin: Any) -> str | None:
    """Return which of Nav2's planners `plugin` names, in any release's spelling, or None."""
    package, _, name = str(plugin).replace("::", "/").partition("/")
    return name if package.startswith("nav2_") and name in TOLERANCES else None


def replaced_planner(values: Values) -> str:
    """Return the planner that a section was written for, by `replaces` or by its parameters."""
    if named := values.get("replaces"):
        if planner := stock_planner(named):
            return planner
        raise InputError(
            "replaces must be the plugin of one of Nav2's planners, such as "
            f"nav2_smac_planner::SmacPlannerHybrid, not {shown(named)}"
        )
    model = values.get("motion_model_for_search")
    if "lattice_filepath" in values or model == "STATE_LATTICE":
        return LATTICE
    if model in ("MOORE", "VON_NEUMANN", "2D"):
        return SMAC_2D
    signs = (
        (HYBRID, VEHICLE[HYBRID]),
        (LATTICE, ("allow_reverse_expansion", "rotation_penalty")),
        (HYBRID, _STEERED_TUNING),
        (SMAC_2D, ("cost_travel_multiplier",)),
    )
    return next((planner for planner, names in signs if values.keys() & names), NAVFN)


def vehicle_of(planner: str, values: Values) -> dict[str, Any]:
    """Return the settings for the vehicle that one of Nav2's planners assumed."""
    if planner == HYBRID:
        model = values.get("motion_model_for_search", "DUBIN")
        reverses = _MOTION_MODEL.parse("motion_model_for_search", model) == "reeds_shepp"
        radius = _RADIUS.parse("minimum_turning_radius", values.get("minimum_turning_radius", 0.4))
        return _car(radius, reverses)
    if planner == LATTICE:
        model, radius = _read_lattice(values.get("lattice_filepath"))
        expands = values.get("allow_reverse_expansion", False)
        reverses = Spec(bool, "").parse("allow_reverse_expansion", expands)
        if model == "ackermann":
            return _car(radius, reverses)
        return {"allow_reverse": reverses, "motion_model": _MOTION_MODELS[model]}
    # Its controller may be poor at reversing, so a path backs up only where it cannot turn.
    return {"reverse_penalty": 10.0}


def _car(radius: float, reverses: bool) -> dict[str, Any]:
    return {"algorithm": "hybrid_astar", "min_turning_radius": radius, "allow_reverse": reverses}


def _read_lattice(file: Any) -> tuple[str, float]:
    """Return a lattice file's motion model and turning radius. Nav2's default is a car's."""
    if not file:
        return "ackermann", 0.5
    try:
        metadata = json.loads(Path(str(file)).read_bytes())["lattice_metadata"]
        model = _LATTICE_MODEL.parse("motion_model", metadata["motion_model"])
        return model, _RADIUS.parse("turning_radius", metadata["turning_radius"])
    except OSError as error:
        raise InputError(f"lattice_filepath: cannot read {file}: {error.strerror}") from error
    except KeyError as error:
        raise InputError(f"lattice_filepath: {file} has no {error}") from error
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"lattice_filepath: {file} is not a lattice file: {error}") from error
