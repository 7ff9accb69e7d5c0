"""The docs and the shipped configuration, held to the code."""

import os
import re
import shlex
import subprocess
import sys
from dataclasses import fields

import pytest

from astar_planner.cleaning.job import CLEANING_GROUPS
from astar_planner.cli.main import main
from astar_planner.control.settings import (
    DriverSettings,
    FollowerNodeSettings,
    FollowerSettings,
    RobotTimeouts,
    WatchdogSettings,
)
from astar_planner.coverage.settings import CoverageSettings
from astar_planner.fleet.settings import FLEET_GROUPS
from astar_planner.navigation.flight_settings import FLIGHT_GROUPS
from astar_planner.navigation.params import read_params
from astar_planner.navigation.settings import NODE_GROUPS
from astar_planner.registry import ALGORITHMS, LAYERS
from astar_planner.routes.settings import GraphSettings, RouteSettings
from astar_planner.sensing.sensors import Sensor
from astar_planner.sensing.settings import SensingSettings
from astar_planner.settings import shown_default, spec_of
from astar_planner.sim.fleet import FleetScenario
from astar_planner.sim.robot import Scenario
from astar_planner.tasks import TaskSettings
from support import ROOT

GROUPS = (
    *NODE_GROUPS,
    *FLEET_GROUPS,
    SensingSettings,
    RobotTimeouts,
    WatchdogSettings,
    FollowerSettings,
    DriverSettings,
    FollowerNodeSettings,
    Scenario,
    FleetScenario,
    Sensor,
    RouteSettings,
    GraphSettings,
    TaskSettings,
    CoverageSettings,
    *CLEANING_GROUPS,
    *FLIGHT_GROUPS[-3:],
)
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
TEXT = "\n".join(page.read_text() for page in PAGES)
EXAMPLES = re.findall(r"```python\n(.*?)```", TEXT, re.S)


@pytest.mark.parametrize("code", EXAMPLES, ids=len)
def test_python_examples_run(code, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    for registry in (ALGORITHMS, LAYERS):
        monkeypatch.setattr(registry, "_entries", dict(registry._entries))
    names = {}
    exec(code, names)
    assert any(
        str(getattr(value, "__module__", "")).startswith("astar_") for value in names.values()
    )


@pytest.mark.slow
def test_python_examples_pass_mypy(tmp_path):
    pytest.importorskip("mypy", reason="needs mypy")
    for number, code in enumerate(EXAMPLES):
        (tmp_path / f"example_{number}.py").write_text(code)
    flags = ["--config-file=", "--ignore-missing-imports", "--follow-imports=silent"]
    command = [sys.executable, "-m", "mypy", *flags, "--check-untyped-defs", "."]
    home = {"MYPYPATH": str(ROOT)}
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | home, capture_output=True, text=True
    )
    assert done.stdout == f"Success: no issues found in {len(EXAMPLES)} source files\n"


@pytest.mark.slow
@pytest.mark.parametrize("line", re.findall(r"^astar-planner (.*)", TEXT, re.M))
def test_commands_succeed(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = [str(ROOT / word) if (ROOT / word).is_file() else word for word in shlex.split(line)]
    assert main(words) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings
            ]


def test_the_settings_page_has_each_setting_as_declared():
    tables = re.findall(r"(?:^\| `.*\n)+", (ROOT / "docs" / "settings.md").read_text(), re.M)
    assert set(tables) == {
        "".join(
            f"| `{item.name}` | {shown_default(item)} | {spec.allowed} | {spec.description} |\n"
            for item in fields(group)
            if item.name in vars(group)["__annotations__"]
            for spec in [spec_of(item)]
        )
        for group in GROUPS
    }


def test_the_default_config_has_every_parameter_at_its_default():
    values = read_params(ROOT / "config" / "planner.yaml")
    assert set(values) == {item.name for group in NODE_GROUPS for item in fields(group)}
    assert [group.picked_from(values) for group in NODE_GROUPS] == [
        group() for group in NODE_GROUPS
    ]
