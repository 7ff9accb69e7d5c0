"""The docs and the shipped configuration, held to the code."""

import re
import shlex
from dataclasses import fields

import pytest

from astar_planner.cli.main import main
from astar_planner.coverage.settings import CoverageSettings
from astar_planner.fleet.settings import FLEET_GROUPS
from astar_planner.navigation.driver import DriverSettings
from astar_planner.navigation.flight_settings import FLIGHT_GROUPS
from astar_planner.navigation.follower import FollowerSettings
from astar_planner.navigation.job import CleaningSettings
from astar_planner.navigation.params import read_params
from astar_planner.navigation.settings import NODE_GROUPS, FollowerNodeSettings
from astar_planner.routes.settings import GraphSettings, RouteSettings
from astar_planner.settings import shown_default, spec_of
from astar_planner.sim.simulation import Scenario
from astar_planner.tasks import TaskSettings
from support import ROOT
from support.errands import skip_without_parser

GROUPS = (
    *NODE_GROUPS,
    *FLEET_GROUPS,
    FollowerSettings,
    DriverSettings,
    FollowerNodeSettings,
    Scenario,
    RouteSettings,
    GraphSettings,
    TaskSettings,
    CoverageSettings,
    CleaningSettings,
    *FLIGHT_GROUPS[-3:],
)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TEXT = "\n".join(page.read_text() for page in PAGES)


@pytest.mark.parametrize("code", re.findall(r"```python\n(.*?)```", TEXT, re.S), ids=len)
def test_python_examples_run(code, monkeypatch):
    if "plan_task" in code:
        skip_without_parser()
    monkeypatch.chdir(ROOT)
    names = {}
    exec(code, names)
    assert any(
        str(getattr(value, "__module__", "")).startswith("astar_") for value in names.values()
    )


@pytest.mark.parametrize("line", re.findall(r"^astar-planner (.*)", TEXT, re.M))
def test_commands_succeed(line, tmp_path, monkeypatch):
    if line.startswith("task "):
        skip_without_parser()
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
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_settings_page_has_each_setting_as_declared():
    tables = re.findall(r"(?:^\| `.*\n)+", (ROOT / "docs" / "settings.md").read_text(), re.M)
    assert set(tables) == {
        "".join(
            f"| `{item.name}` | {shown_default(item)} | {spec.allowed} | {spec.description} |\n"
            for item in fields(group)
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
