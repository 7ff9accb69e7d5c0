"""The limits on a list of zones are the ones that the manual gives."""

import json

import numpy as np
import pytest

from astar_planner import InputError, Planner
from astar_planner.zones import load_zones, parse_zones
from support.maps import hall


def rings(count, corners):
    """Small, round one-way zones in the hall, side by side, whose directions alternate."""
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    ring = 0.04 * np.column_stack((np.cos(angles), np.sin(angles)))
    centres = 0.5 + 0.1 * np.column_stack(divmod(np.arange(count), 25))
    return [
        {"kind": "one_way", "direction": number % 2 * np.pi, "polygon": (ring + centre).tolist()}
        for number, centre in enumerate(centres)
    ]


@pytest.mark.slow
def test_three_hundred_zones_of_a_hundred_corners_hold():
    zones = [{"kind": "keepout", "polygon": zone["polygon"]} for zone in rings(300, 100)]
    planner = Planner(hall(), zones=zones)
    assert [list(map(list, zone.polygon)) for zone in planner.zones] == [
        zone["polygon"] for zone in zones
    ]
    assert planner.costmap[planner.frame.cell_at(1.6, 2.9)] == 254


@pytest.mark.slow
def test_a_file_with_all_the_zones_and_corners_that_are_allowed_loads(tmp_path):
    lines = ["zones:"]
    for number, zone in enumerate(rings(1000, 200)):
        lines += [f"  - name: aisle {number}", "    kind: one_way"]
        lines += [f"    direction: {zone['direction']}", "    polygon:"]
        lines += [f"      - - {x}\n        - {y}" for x, y in zone["polygon"]]
    (tmp_path / "zones.yaml").write_text("\n".join(lines))
    assert [len(zone.polygon) for zone in load_zones(str(tmp_path / "zones.yaml"))] == [200] * 1000


@pytest.mark.parametrize(
    ("count", "corners", "limit"),
    [(1001, 3, "limit is 1000"), (1, 1001, "3 to 1000 corners"), (1000, 201, "200,000 in all")],
)
def test_one_more_is_refused_with_the_limit(count, corners, limit):
    with pytest.raises(InputError, match=limit):
        parse_zones(rings(count, corners))


def test_a_name_that_json_escapes_is_kept():
    zones = [rings(1, 4)[0] | {"name": "caf\xe9 \N{HOT BEVERAGE} \N{DELIVERY TRUCK}"}]
    for given in (zones, json.dumps(zones)):
        assert Planner(hall(), zones=given).zones[0].name == zones[0]["name"]
