"""The server's own parameters, and those of each planner in `planner_plugins`."""

from dataclasses import dataclass, fields

from astar_planner.errors import InputError
from astar_planner.ros.nav2.costmap_params import names_in, section
from astar_planner.ros.parameters import Values
from astar_planner.settings import SettingGroup, Settings, setting, spec_of

_DESCRIPTIONS = {item.name: spec_of(item).description for item in fields(Settings)}
_NAV2_NAMES = {"tolerance": "goal_tolerance", "minimum_turning_radius": "min_turning_radius"}
_NAV2_HINTS = {
    "plugin": "Nav2's plugin. Smac's Hybrid and Lattice planners mean hybrid_astar.",
    "motion_model_for_search": "For those plugins, REEDS_SHEPP allows reversing.",
    "allow_reverse_expansion": "For those plugins, true allows reversing.",
}
_PER_PLANNER = _DESCRIPTIONS | _NAV2_HINTS
_PER_PLANNER |= {name: f"Nav2's name for {ours}." for name, ours in _NAV2_NAMES.items()}
# Nav2's stock files and launch files set these, and nothing is lost without them.
_HARMLESS = ("expected_planner_frequency", "action_server_result_timeout", "introspection_mode")
_UNUSED = "Accepted for the sake of Nav2's parameter files, and not used."


@dataclass(frozen=True)
class ServerSettings(SettingGroup):
    """The parameters of Nav2's planner server that mean the same here."""

    costmap_update_timeout: float = setting(
        1.0, "How long a request waits for a map, or a fresh scan.", unit="s", limits=(0.0, 1e9)
    )
    bond_heartbeat_period: float = setting(
        0.1, "How often the bond is renewed. 0 means no bond.", unit="s", limits=(0.0, 1e9)
    )
    autostart_node: bool = setting(False, "Become active without a lifecycle manager.")


def planner_ids(given: Values) -> list[str]:
    """The names that a request's `planner_id` can have."""
    if names := names_in(given, "planner_plugins", ["GridBased"]):
        return names
    raise InputError("planner_plugins must name at least one planner")


def plugin_parameters(given: Values) -> dict[str, str]:
    """With their descriptions, the parameters that belong to no `SettingGroup`."""
    found = {"planner_plugins": "The planners that a request's planner_id chooses among."}
    found |= {name: _UNUSED for name in _HARMLESS if name in given}
    for planner in planner_ids(given):
        found |= {f"{planner}.{name}": _UNUSED for name in section(given, planner)}
        found |= {f"{planner}.{name}": text for name, text in _PER_PLANNER.items()}
    return found


def unused_parameters(given: Values) -> list[str]:
    """What was given for a planner and means nothing here: another plugin's, or misspelt."""
    return [
        f"{planner}.{name}"
        for planner in planner_ids(given)
        for name in section(given, planner)
        if name not in _PER_PLANNER
    ]


def planner_settings(values: Values) -> dict[str, Settings]:
    """By name, in order. What a planner does not set for itself, it takes from the server."""
    found = {}
    for planner in planner_ids(values):
        own = section(values, planner)
        try:
            found[planner] = Settings.picked_from(values | _translated(own) | own)
        except InputError as error:
            raise InputError(f"planner {planner}: {error}") from error
    return found


def _translated(own: Values) -> Values:
    values = {ours: own[name] for name, ours in _NAV2_NAMES.items() if name in own}
    # A robot that was given one of these cannot be assumed to turn on the spot, or to reverse.
    if str(own.get("plugin")).endswith(("SmacPlannerHybrid", "SmacPlannerLattice")):
        reeds_shepp = own.get("motion_model_for_search") == "REEDS_SHEPP"
        values["algorithm"] = "hybrid_astar"
        values["allow_reverse"] = own.get("allow_reverse_expansion", reeds_shepp)
    return values
