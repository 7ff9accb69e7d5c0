"""Images as other programs write them, and as accidents leave them."""

import os
import random
from io import BytesIO

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from astar_planner import InputError, load_map
from support.maps import write_map

PIXELS = np.uint8([[10, 254, 254], [254, 0, 32]])
CELLS = [[0, 100, 100], [100, 0, 0]]
RASTER = PIXELS.tobytes()


def cells_of(folder, content, **limits):
    (folder / "map.img").write_bytes(content)
    return load_map(write_map(folder, None, image="map.img"), **limits).cells.tolist()


def encoded(kind, pixels=PIXELS, **details):
    stream = BytesIO()
    Image.fromarray(pixels).save(stream, kind, **details)
    return stream.getvalue()


@pytest.mark.parametrize("end", [b"", b"\n", b"\r\n"])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    ("header", "raster"),
    [
        (b"P5\n# \xe9tage\n3 2\n255\n", RASTER),
        (b"P5 3 2 254\n", RASTER),
        (b"P5\n3 2\n65535\n", PIXELS.repeat(2).tobytes()),
        (b"P6\n3 2\n255\n", PIXELS.repeat(3).tobytes()),
        (b"P4\n3 2\n", bytes([0b10000000, 0b01100000])),
    ],
    ids=["grey", "254", "deep", "colour", "bits"],
)
def test_a_binary_header_may_end_its_lines_either_way(tmp_path, header, raster, newline, end):
    assert cells_of(tmp_path, header.replace(b"\n", newline) + raster + end) == CELLS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"P5\n3 2\n255\n\n" + RASTER[:-1] + b"\0", "in doubt"),
        (b"P5\n3 2\n255\n# late\n" + RASTER, "in doubt"),
        ((b"P5\n3 2\n255\n" + RASTER[:-1] + b"\0").replace(b"\n", b"\r\n"), "in doubt"),
        (b"P5\r\n3 2\r\n255\r\n" + RASTER[:-1], "cut off"),
        (b"P5 9999999999 0 255\n", "gives no size"),
        (b"P5 9999999999999999999 0 255\n", "damaged"),
        (encoded("TIFF", np.float32(PIXELS)), "8 or 16 bits"),
        (encoded("TIFF", tiffinfo={274: 3}), "orientation"),
    ],
    ids=range(8),
)
def test_pixels_whose_place_or_value_is_in_doubt_are_refused(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        cells_of(tmp_path, content)


def with_metadata(kind):
    info, text = PngImagePlugin.PngInfo(), "x" * 1_500_000
    if kind == "profile":
        return encoded("PNG", icc_profile=text.encode())
    getattr(info, kind)("XML:com.adobe.xmp", text, zip=True)
    return encoded("PNG", pnginfo=info)


@pytest.mark.parametrize("kind", ["add_text", "add_itxt", "profile"])
def test_a_png_loads_whatever_its_metadata(tmp_path, kind):
    assert cells_of(tmp_path, with_metadata(kind)) == CELLS


@pytest.mark.parametrize(
    "content",
    [
        encoded("GIF"),
        encoded("TIFF"),
        encoded("TIFF", compression="tiff_lzw"),
        encoded("TIFF", PIXELS * np.uint16(257)),
    ],
    ids=["gif", "tiff", "lzw", "deep"],
)
def test_gif_and_tiff_load_within_max_memory(tmp_path, content):
    assert cells_of(tmp_path, content) == CELLS
    with pytest.raises(InputError, match="3 x 2 cells is too large"):
        cells_of(tmp_path, content, max_memory=100)


@pytest.mark.filterwarnings("ignore:::PIL")
@pytest.mark.parametrize("kind", ["PPM", "PNG", "BMP", "JPEG", "GIF", "TIFF"])
def test_a_damaged_image_loads_or_is_refused(tmp_path, kind):
    chance, whole, refused = random.Random(0), encoded(kind), 0
    assert cells_of(tmp_path, whole) == CELLS
    for _ in range(int(os.environ.get("ASTAR_PLANNER_DAMAGED_FILES", 40))):
        content = bytearray(whole)
        for _ in range(chance.randint(1, 3)):
            content[chance.randrange(len(content))] = chance.choice([0, 1, 255, *content])
        try:
            cells_of(tmp_path, content, max_memory=1e6)
        except InputError:
            refused += 1
    assert refused


def test_the_image_of_another_map_nearby_is_not_taken_for_a_missing_one(tmp_path):
    write_map(tmp_path, PIXELS)
    upstairs = write_map(tmp_path, None, image="/upstairs/map.png", name="upstairs.yaml")
    with pytest.raises(InputError, match=r"may be that of map\.yaml.*`image: map\.png`"):
        load_map(upstairs)
    (tmp_path / "map.yaml").unlink()
    assert load_map(upstairs).cells.tolist() == CELLS
