"""Decodes a map's image into grey levels and transparency."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import BmpImagePlugin, Image, JpegImagePlugin, PngImagePlugin, PpmImagePlugin

from astar_planner.errors import InputError
from astar_planner.memory import require_room

# Image.open would apply Pillow's process-wide size limit, where max_memory should decide.
_FORMATS = (
    PpmImagePlugin.PpmImageFile,
    PngImagePlugin.PngImageFile,
    BmpImagePlugin.BmpImageFile,
    JpegImagePlugin.JpegImageFile,
)
# GraphicsMagick, which map_server uses, rounds luma to 16 bits and then drops the low ones.
_LUMA = (0.299, 0.587, 0.114, 0.5 / 257 - 0.5)

Pixels = tuple[NDArray[np.uint8], NDArray[np.bool_] | None]


def read_image(path: Path, max_memory: float | None) -> Pixels:
    """The 8-bit grey levels, top row first, and which pixels are not opaque (None: all are)."""
    try:
        with path.open("rb") as file:
            image = _read_header(file)
            require_room(image.height, image.width, max_memory)
            return _decode(image)
    except InputError as error:
        raise InputError(f"image {path}: {error}") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        cause = getattr(error, "strerror", None) or f"it is cut off or damaged ({error})"
        raise InputError(f"cannot read image {path}: {cause}") from error


def _read_header(file: BinaryIO) -> Image.Image:
    for image_format in _FORMATS:
        file.seek(0)
        try:
            return image_format(file)
        except SyntaxError:
            continue
    raise InputError("not a PGM, PNG, BMP or JPEG file, or its header is cut off")


def _decode(image: Image.Image) -> Pixels:
    if image.mode.startswith("I"):
        deep = np.asarray(image)
        clear = deep == image.info["transparency"] if image.has_transparency_data else None
        return (deep // 257).astype(np.uint8), clear
    clear = None
    if image.has_transparency_data:
        image = image.convert("RGBA")
        clear = np.asarray(image.getchannel("A")) < 255
    if image.mode != "L":
        image = image.convert("RGB").convert("L", _LUMA)
    return np.asarray(image), clear
