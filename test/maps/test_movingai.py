import pytest

from astar_planner import InputError, load_map

TEXT = "type octile\nheight 2\nwidth 4\nmap\n.@TG\nSWO.\n"


def load(folder, text, encoding="utf-8"):
    (folder / "a.map").write_bytes(text.encode(encoding))
    return load_map(folder / "a.map")


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeff" + TEXT,
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", " \n\n"),
        TEXT.upper(),
        TEXT.lower().strip(),
        TEXT.replace("height 2\nwidth 4", "width\t4\nheight  2"),
    ],
)
def test_line_y_is_row_y_however_it_was_saved(tmp_path, text):
    grid = load(tmp_path, text)
    assert grid.cells.tolist() == [[0, 100, 100, 0], [0, 100, 100, 0]]
    assert (grid.resolution, grid.origin) == (1, (0, 0, 0))


def test_rows_are_not_flipped(tmp_path):
    assert load(tmp_path, "height 2\nwidth 1\nmap\n@\n.").cells.tolist() == [[100], [0]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "ends before"),
        (TEXT.replace("width 4\n", ""), "line 3: expected the header"),
        (TEXT.replace("height 2", "height -2"), "line 2: expected the header"),
        (TEXT.replace("SWO.\n", ""), "cut off: 1 rows"),
        (TEXT + "....", "line 7: more rows"),
        (TEXT.replace("SWO.", "..."), "line 6: 3 cells"),
        (TEXT.replace("SWO.", "..#."), "line 6: '#' is not"),
        ("height 999999\nwidth 999999\nmap\n", "max_memory"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, text)


def test_another_encoding_is_named(tmp_path):
    with pytest.raises(InputError, match="not UTF-8"):
        load(tmp_path, TEXT, "utf-16")
