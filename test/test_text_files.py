"""What every reader of text must bear: stray bytes, aliases, wild sizes and wrong types."""

import pytest

from astar_planner import InputError, load_map
from astar_planner.fleet import read_scen, read_trips
from astar_planner.navigation.params import read_params
from astar_planner.routes import load_route_graph
from astar_planner.tasks import load_places, plan_task
from support.maps import write_map
from support.route_graphs import YARD

MAP = "image: map.png\nresolution: 1\nnegate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n"
YAML_READERS = {
    "map": (lambda file: load_map(file).origin[1], MAP + "origin: [0, VALUE, 0]"),
    "places": (lambda file: load_places(file)["dock"][1], "dock: [0, VALUE]"),
    "trips": (lambda file: read_trips(file)["ada"][0][1], "ada: {start: [0, VALUE]}"),
    "params": (
        lambda file: float(read_params(file)["safety_margin"]),
        "/**: {ros__parameters: {safety_margin: VALUE}}",
    ),
}


def bomb(levels, width):
    value = "&a0 [x]"
    for level in range(1, levels):
        inner = value + f", *a{level - 1}" * (width - 1)
        value = f"&a{level} [{inner}]"
    return value


CHAIN = "[&a0 [x], " + ", ".join(f"&a{n + 1} [[[[[*a{n}]]]]]" for n in range(250)) + "]"


@pytest.fixture(params=YAML_READERS)
def read(request, tmp_path):
    reader, text = YAML_READERS[request.param]
    write_map(tmp_path, [[0, 254]])

    def read(value, encoding="utf-8"):
        content = "# étage\n" + text.replace("VALUE", value) + "  # 90°\n"
        (tmp_path / "file.yaml").write_text(content, encoding=encoding)
        return reader(tmp_path / "file.yaml")

    return read


@pytest.mark.parametrize("encoding", ["latin-1", "cp850", "utf-8", "utf-8-sig", "utf-16"])
def test_the_letters_in_a_comment_make_no_difference(read, encoding):
    assert read("2", encoding) == 2


@pytest.mark.parametrize(
    "value",
    [bomb(10, 9), f"{{a: {bomb(60, 2)}}}", CHAIN, "&a [*a]", '"\\UFFFFFFFF"', '"\\U00200000"'],
    ids=["wide", "in a mapping", "deep", "endless", "huge escape", "bad escape"],
)
def test_yaml_that_stands_for_too_much_is_refused(read, value):
    with pytest.raises(InputError, match=r"file\.yaml.*not valid YAML"):
        read(value)


@pytest.mark.parametrize(
    ("value", "limit"),
    [("[" + "1," * 5_000_000 + "]", "700,000 values"), ("1" * 20_000_000, "20,000,000 bytes")],
    ids=["values", "bytes"],
)
def test_yaml_past_a_limit_is_refused_with_that_limit(tmp_path, value, limit):
    (tmp_path / "places.yaml").write_text(f"dock: {value}")
    with pytest.raises(InputError, match=limit):
        load_places(tmp_path / "places.yaml")


def test_a_long_value_is_quoted_briefly(read):
    with pytest.raises(InputError) as refusal:
        read(bomb(5, 9))
    assert len(str(refusal.value)) < 600


def test_a_no_break_space_is_named(tmp_path):
    (tmp_path / "places.yaml").write_text("dock:\xa0[1, 2]\nbase: [3, 4]", "utf-8")
    with pytest.raises(InputError, match="no-break space"):
        load_places(tmp_path / "places.yaml")


def test_a_tab_that_indents_is_named(tmp_path):
    (tmp_path / "places.yaml").write_text("# étage\ndock:\n\t- 1\n\t- 2", "utf-8")
    with pytest.raises(InputError, match=r"line 3: .*found '\\t'"):
        load_places(tmp_path / "places.yaml")


def test_ordinary_aliases_work(tmp_path):
    (tmp_path / "places.yaml").write_text("dock: &home [1, 2]\nbase: *home")
    assert load_places(tmp_path / "places.yaml") == {"dock": (1, 2), "base": (1, 2)}


def test_a_latin_1_letter_in_a_name_that_is_not_used(tmp_path):
    (tmp_path / "a.scen").write_text("version 1\n0 étage.map 4 4 0 1 2 3 2.8\n", "latin-1")
    assert read_scen(tmp_path / "a.scen") == [((0, 1), (2, 3))]
    text = YARD.read_text().replace("{", '{"remark": "étage",', 1)
    (tmp_path / "a.geojson").write_text(text, "latin-1")
    assert load_route_graph(tmp_path / "a.geojson").edges == load_route_graph(YARD).edges


HEADERS = {
    "a.map": "type octile\nheight {}\nwidth {}\nmap\n",
    "a.scen": "version 1\n0 a.map {} {} 0 0 0 0 0\n",
    "a.3dmap": "voxel {} {} 1\n",
    "a.bt": "# Octomap OcTree binary file\nid OcTree\nsize {}\nres {}\ndata\n",
    "a.pgm": "P5 {} {} 255\n",
}


@pytest.mark.parametrize("name", HEADERS)
@pytest.mark.parametrize("large", ["9" * 10, "9" * 19, "9" * 400, "9" * 5000], ids=len)
@pytest.mark.parametrize("small", [0, -1, 1])
def test_a_header_with_a_wild_size_is_refused(tmp_path, name, small, large):
    file = write_map(tmp_path, None, image=name) if name == "a.pgm" else tmp_path / name
    for sizes in ((small, large), (large, small)):
        (tmp_path / name).write_text(HEADERS[name].format(*sizes))
        with pytest.raises(InputError, match=name):
            (read_scen if name == "a.scen" else load_map)(file)


@pytest.mark.parametrize("name", [None, 5, ["a.yaml"], "a\0.yaml"])
@pytest.mark.parametrize(
    "reader",
    [load_map, read_scen, read_trips, load_route_graph, load_places, lambda it: plan_task(it, it)],
)
def test_what_is_no_file_name_is_refused(reader, name):
    with pytest.raises(InputError, match="must be the name of a file"):
        reader(name)


def params(folder, text, namespace=None):
    (folder / "params.yaml").write_text(
        text.replace("WIDE", "{ros__parameters: {robot_radius: 1}}")
    )
    return read_params(folder / "params.yaml", namespace)


@pytest.mark.parametrize(
    "text",
    [
        "planner_node: {robot_radius: 1}",
        "planner_node: {ros_parameters: {robot_radius: 1}}",
        "robot_radius: 1",
    ],
)
def test_a_setting_outside_its_section_is_not_passed_over(tmp_path, text):
    with pytest.raises(InputError, match="robot_radius is under"):
        params(tmp_path, "/**: {ros__parameters: {smooth: true}}\n" + text)


@pytest.mark.parametrize(
    ("section", "applies"),
    [
        ("/site/**", True),
        ("/site/*/planner_node", True),
        ("/**/r1/planner_node", True),
        ("/site/r1/*", True),
        ("/site/*", False),
        ("/site/r2/**", False),
    ],
)
def test_wildcards_reach_a_namespace_as_in_ros(tmp_path, section, applies):
    text = f"/**: {{ros__parameters: {{robot_radius: 0.2}}}}\n{section}: WIDE"
    assert params(tmp_path, text, "/site/r1")["robot_radius"] == ("1" if applies else "0.2")


def test_the_settings_of_two_robots_are_not_mixed(tmp_path):
    with pytest.raises(InputError, match="keep only one"):
        params(tmp_path, "/r1/**: WIDE\n/r2/**: {ros__parameters: {robot_radius: 0.2}}")
