"""The plugin's section of a Nav2 parameter file, and the swap that nav2.launch.py makes."""

import json
from dataclasses import fields

import pytest
import yaml

from astar_planner import InputError, Settings
from astar_planner.nav2.parameters import Section
from astar_planner.nav2.swap import PLUGIN, swapped_file
from support.costmaps import Costmap
from support.maps import room

HYBRID, LATTICE = "nav2_smac_planner::SmacPlannerHybrid", "nav2_smac_planner/SmacPlannerLattice"
NAVFN = "nav2_navfn_planner::NavfnPlanner"


def vehicle(**values):
    settings = Section(values).settings
    return (
        (settings.robot.turning_radius, settings.allow_reverse) if settings.plans_headings else None
    )


def lattice(folder, model, radius=1):
    metadata = {"motion_model": model, "turning_radius": radius}
    (folder / "lattice.json").write_text(json.dumps({"lattice_metadata": metadata}))
    return str(folder / "lattice.json")


def test_the_defaults_are_nav2s():
    settings = Section({"plugin": PLUGIN}).settings
    assert (settings.goal_tolerance, settings.allow_unknown) == (0.5, True)
    assert not settings.use_final_approach_orientation
    assert Section({"replaces": HYBRID}).settings.goal_tolerance == 0.25


@pytest.mark.parametrize(
    "values", [{}, {"replaces": HYBRID}, {"minimum_turning_radius": 1, "smooth_path": False}]
)
def test_every_setting_is_declared_and_reading_them_back_changes_nothing(values):
    section = Section(values)
    declared = {name: value for name, value, _ in section.declarations()}
    # Nav2's paths have no speeds.
    names = {item.name for item in fields(Settings)} - {"max_speed"}
    assert declared.keys() >= names | values.keys()
    again = Section(declared | values)
    assert (again.settings, again.navigation) == (section.settings, section.navigation)
    assert not again.has_body


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"use_astar": False}, None),
        ({"replaces": HYBRID}, (0.4, False)),
        ({"angle_quantization_bins": 72}, (0.4, False)),
        ({"minimum_turning_radius": 1.5, "motion_model_for_search": "REEDS_SHEPP"}, (1.5, True)),
        ({"minimum_turning_radius": 1.5, "replaces": NAVFN}, None),
        ({"minimum_turning_radius": 1.5, "motion_model": "differential"}, None),
        ({"minimum_turning_radius": 1.5, "algorithm": "hybrid_astar"}, (1.5, False)),
        ({"minimum_turning_radius": 1.5, "motion_model_for_search": "MOORE"}, None),
        ({"minimum_turning_radius": 1.5, "motion_model_for_search": "2D"}, None),
        ({"replaces": LATTICE}, (0.5, False)),
        ({"motion_model_for_search": "STATE_LATTICE"}, (0.5, False)),
        ({"motion_model": "ackermann", "min_turning_radius": 0.7}, (0.7, True)),
        ({"min_turning_radius": 0.7}, (0.7, True)),
        ({"min_turning_radius": 0.7, "replaces": HYBRID}, (0.7, False)),
    ],
)
def test_the_vehicle_is_that_of_the_planner_that_the_section_was_written_for(values, expected):
    assert vehicle(**values) == expected


def test_a_lattice_file_gives_the_motion_model_and_the_radius(tmp_path):
    file = lattice(tmp_path, "ackermann")
    assert vehicle(lattice_filepath=file) == (1, False)
    assert vehicle(lattice_filepath=file, allow_reverse_expansion=True) == (1, True)
    for model in ("diff", "omni"):
        assert vehicle(lattice_filepath=lattice(tmp_path, model)) is None


@pytest.mark.parametrize(
    "text", ["", "[]", "{}", '{"lattice_metadata": {"motion_model": 1}}', None]
)
def test_a_bad_lattice_file_is_refused(tmp_path, text):
    if text is not None:
        (tmp_path / "bad.json").write_text(text)
    with pytest.raises(InputError, match=r"lattice_filepath: .*bad\.json"):
        Section({"lattice_filepath": str(tmp_path / "bad.json")})


def test_the_old_planners_tuning_may_stay_and_is_named_in_the_log():
    tuning = ["use_astar", "change_penalty", "max_iterations", "smoother.w_smooth", "w_euc_cost"]
    costmap = Costmap(room())
    plugin = costmap.plugin(reverse_penalty=0.3, **dict.fromkeys(tuning, 1))
    plugin.change({"tolerance": 0.2})
    unused, penalty = costmap.log
    assert all(name in unused for name in tuning)
    assert "reverse_penalty 0.3 is taken as 1" in penalty


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("allow_reversing", True),
        ("xy_goal_tolerance", 0.1),
        ("yaw_goal_tolerance", 0.1),
        ("cost_scaling_factor_left", 3.0),
        ("max_planning_time_ms", 2000.0),
        ("transform_timeout", 0.1),
        ("rolling_window", True),
        ("map_frame", "map"),
        ("motion_model", "DiffDrive"),
        ("w_smooth", 0.3),
        ("smoother.minimum_turning_radius", 0.4),
        ("analytic_expansion_ration", 3.5),
        ("heuristic_grid_weight", 2.0),
    ],
)
def test_a_name_of_nav2s_or_of_another_planners_gets_a_warning_and_changes_nothing(name, value):
    section = Section({name: value})
    assert section.notes == [f"warning: these parameters have no effect on this planner: {name}"]
    assert section.settings == Section({}).settings


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"safety_margn": 0.2}, "did you mean safety_margin"),
        ({"safety__margin": 0.2}, "did you mean safety_margin"),
        ({"allow_revers": True}, "did you mean allow_reverse"),
        ({"goal_tolerence": 0.2}, "did you mean goal_tolerance"),
        ({"wheel_base": 0.5}, "did you mean wheelbase"),
        ({"min_turn_radius": 0.5}, "did you mean min_turning_radius"),
        ({"motion_model": "diferential"}, "motion_model must be"),
        ({"minimum_turning_raduis": 2}, "did you mean minimum_turning_radius"),
        ({"Tolerance": 0.2}, "did you mean tolerance"),
        ({"scan_range": 3}, "setting of planner_node"),
        ({"tolerance": "near"}, "^tolerance must be a number"),
        ({"replaces": "mine::Planner"}, "replaces must be"),
        ({"replaces": HYBRID, "motion_model_for_search": "x"}, "motion_model_for_search must be"),
        ({"algorithm": "jps", "min_turning_radius": 1}, "cannot keep to a turning radius"),
    ],
)
def test_what_was_meant_for_us_and_cannot_be_honoured_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        Section(values)


def test_a_body_in_the_section_stands_for_the_costmaps():
    costmap = Costmap(room())
    costmap.plugin(robot_radius=0.4).plan([(1, 1, 0), (2, 2, 0)], lambda: False)
    (line,) = costmap.log
    assert line.startswith("astar for a circle of radius 0.4 m, or else hybrid_astar for a circle")


class TestSwap:
    @pytest.fixture
    def swap(self, tmp_path):
        def swapped(tree):
            (tmp_path / "nav2.yaml").write_text(yaml.safe_dump(tree))
            return swapped_file(tmp_path / "nav2.yaml")

        return swapped

    @pytest.mark.parametrize("node", ["planner_server", "/r1/planner_server", "/**"])
    def test_only_nav2s_planners_are_swapped(self, swap, node):
        server = {"planner_plugins": ["Car", "Mine", "Ours"], "safety_margin": 0.1}
        server |= {"Car": {"plugin": HYBRID, "safety_margin": 0.2}, "Mine.plugin": "mine::Planner"}
        other = {"ros__parameters": {"FollowPath": {"plugin": NAVFN}}}
        tree = swap({node: {"ros__parameters": server}, "controller_server": other})
        assert tree["controller_server"] == other
        assert tree[node]["ros__parameters"] == {
            "planner_plugins": ["Car", "Mine", "Ours"],
            "Car.plugin": PLUGIN,
            "Car.replaces": HYBRID,
            "Car.safety_margin": 0.2,
            "Mine.plugin": "mine::Planner",
            "Ours.plugin": PLUGIN,
            "Ours.safety_margin": 0.1,
        }

    def test_nav2s_default_planner_is_swapped_too(self, swap):
        assert swap({"amcl": {}})["planner_server"]["ros__parameters"] == {
            "GridBased.plugin": PLUGIN
        }

    @pytest.mark.parametrize(
        "tree",
        [
            [],
            {"planner_server": 1},
            {"planner_server": {"ros__parameters": {"planner_plugins": "GridBased"}}},
            {"planner_server": {"ros__parameters": {"map_file": "map.yaml"}}},
        ],
    )
    def test_a_bad_file_is_refused(self, swap, tree):
        with pytest.raises(InputError, match=r"nav2\.yaml: "):
            swap(tree)
