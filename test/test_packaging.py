"""What `rosdep install` pulls in."""

import ast
import re
import sys
from xml.etree import ElementTree

import pytest

from astar_planner.cli.main import main
from support import ROOT

KEYS = {name: f"python3-{name.lower()}" for name in ("numpy", "scipy", "PIL", "tqdm", "yaml")}
# Each is asked for by name, with the command that installs it, when a setting needs it.
OPTIONAL = {"matplotlib", "mavros_msgs", "nav2_msgs", "octomap_msgs"}


def unconditional_dependencies():
    entries = ElementTree.parse(ROOT / "package.xml").getroot()
    return {
        each.text for each in entries if "depend" in each.tag and "condition" not in each.attrib
    }


def dependencies_of_the_plugin():
    """The keys that count unless a robot opts out, with the tag of each."""
    entries = ElementTree.parse(ROOT / "package.xml").getroot()
    condition = "$ASTAR_PLANNER_NAV2 != 0"
    return {each.text: each.tag for each in entries if each.get("condition") == condition}


def imported_packages():
    for file in [*ROOT.glob("astar_planner/**/*.py"), *ROOT.glob("launch/*.py")]:
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.split(".")[0]


def test_a_robot_that_opts_out_of_nav2_gets_none_of_it_and_no_graphics():
    heavy = ("rviz", "matplotlib", "networkx", "nav2", "gz")
    assert not [key for key in unconditional_dependencies() if any(word in key for word in heavy)]


def test_it_gets_all_that_the_nodes_import():
    names = set(imported_packages()) - sys.stdlib_module_names - {"astar_planner", "cython"}
    names.discard("typing_extensions")  # Only mypy imports it.
    assert "rclpy" in names
    assert {KEYS.get(name, name) for name in names - OPTIONAL} <= unconditional_dependencies()


def test_a_release_gets_all_that_the_plugin_is_built_with():
    sources = "".join(file.read_text() for file in (ROOT / "nav2_plugin").iterdir())
    included = re.findall(r'#include "(\w+)/', sources)
    found_by_cmake = re.findall(r"find_package\((\w+)", sources)
    packages = {*included, *found_by_cmake} - {"Python3"}
    assert "nav2_core" in packages
    expected = dict.fromkeys(packages, "depend")
    expected |= {"cmake": "buildtool_depend", "python3-dev": "exec_depend"}
    assert dependencies_of_the_plugin() == expected


def test_the_command_gives_the_packages_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    version = ElementTree.parse(ROOT / "package.xml").findtext("version")
    assert capsys.readouterr().out == f"astar-planner {version}\n"
