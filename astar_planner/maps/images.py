"""Decodes a map's image into grey levels and transparency."""

import os
import struct
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.BmpImagePlugin import BmpImageFile
from PIL.ExifTags import Base as Tag
from PIL.GifImagePlugin import GifImageFile
from PIL.ImageFile import ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.PpmImagePlugin import PpmImageFile
from PIL.TiffImagePlugin import TiffImageFile

from astar_planner.budget import require_room
from astar_planner.errors import InputError

# Image.open would apply Pillow's process-wide size limit, where max_memory should decide.
_FORMATS = (PpmImageFile, PngImageFile, BmpImageFile, JpegImageFile, GifImageFile, TiffImageFile)
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, TypeError, OverflowError, struct.error)
# GraphicsMagick, which map_server uses, rounds luma to 16 bits and then drops the low ones.
_LUMA = (0.299, 0.587, 0.114, 0.5 / 257 - 0.5)
# A grey's red, green and blue differ by no more than this, even after JPEG or a colour profile.
_GREY_SPREAD = 32
_PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_PNG_METADATA = (b"tEXt", b"zTXt", b"iTXt", b"iCCP")


class Pixels(NamedTuple):
    """An image, top row first."""

    grey: NDArray[np.uint8]
    transparent: NDArray[np.bool_] | None
    """A mask of the pixels that are not opaque, or None if all are."""
    is_lossy: bool
    coloured: NDArray[np.bool_] | None = None
    """The pixels of a mask that are plainly not grey; None if its format has only greys."""
    invisible: NDArray[np.bool_] | None = None
    """The pixels of a mask that are wholly transparent; None if all are opaque."""


def read_image(path: Path, max_memory: float | None, is_mask: bool = False) -> Pixels:
    """Read the pixels of an image file.

    Raises InputError if it is damaged or exceeds `max_memory`.
    """
    try:
        with path.open("rb") as file:
            image = _read_header(_without_png_metadata(file, max_memory))
            require_room(image.height, image.width, max_memory)
            if image.format == "PPM":
                image = _aligned(image, file)
            if image.format == "TIFF" and image.getexif().get(Tag.Orientation, 1) != 1:
                raise InputError(
                    "its orientation tag turns or mirrors it, which only some programs follow; "
                    "save it as a PNG"
                )
            is_lossy = image.format == "JPEG" or "jpeg" in str(image.info.get("compression"))
            pixels = Pixels(*_decode(image), is_lossy)
            return _with_paint(pixels, image) if is_mask else pixels
    except (InputError, Image.DecompressionBombError) as error:
        raise InputError(f"image {path}: {error}") from error
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or f"it is cut off or damaged ({error})"
        raise InputError(f"cannot read image {path}: {cause}") from error


def _read_header(file: BinaryIO) -> ImageFile:
    for image_format in _FORMATS:
        file.seek(0)
        try:
            return image_format(file)
        except SyntaxError:
            continue
    raise InputError(
        "not a PGM, PNG, BMP, JPEG, GIF or TIFF file, or its header is cut off or gives no size"
    )


def _without_png_metadata(file: BinaryIO, max_memory: float | None) -> BinaryIO:
    """Return a PNG without its texts and colour profile, and any other file as it is.

    Pillow would unpack those, and refuse any over 1 MB.
    """
    if file.read(len(_PNG_START)) != _PNG_START:
        return file
    columns, rows = struct.unpack(">II", file.read(8))
    require_room(rows, columns, max_memory)
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    kept = BytesIO()
    kept.write(file.read(8))
    while len(head := file.read(8)) == 8:
        length = min(int.from_bytes(head[:4]) + 4, size)  # With its checksum.
        if head[4:] in _PNG_METADATA:
            file.seek(length, os.SEEK_CUR)
        else:
            kept.write(head + file.read(length))
    return kept


def _aligned(image: ImageFile, file: BinaryIO) -> ImageFile:
    """Return a binary PGM with its pixels in place, even if its header ends in CR LF.

    The pixels begin one byte after the header, so any further byte shifts them. Raises InputError
    if their places are in doubt.
    """
    decoder, _, offset, details = image.tile[0]
    if decoder == "ppm_plain":
        return image
    file.seek(0)
    header = file.read(offset)
    body = file.read()
    is_deep = image.mode == "I" or (isinstance(details, tuple) and details[1] > 255)
    row = image.width * len(image.getbands()) * (2 if is_deep else 1)
    length = image.height * (-(-row // 8) if image.mode == "1" else row)
    is_crlf = header[-1:] + body[:1] == b"\r\n" and (b"\r\n" in header or len(body) > length)
    if is_crlf:
        body = body[1:]
    if body[length:].strip() and (is_crlf or body[:1].isspace() or body.startswith(b"#")):
        raise InputError(
            f"it holds {len(body):,} bytes after its header, and its pixels take {length:,}, so "
            "their places are in doubt; was it edited or copied as text?"
        )
    return PpmImageFile(BytesIO(header + body)) if is_crlf else image


def _decode(image: Image.Image) -> tuple[NDArray[np.uint8], NDArray[np.bool_] | None]:
    if image.mode == "F" or (image.mode == "I" and image.format == "TIFF"):
        raise InputError("its pixels have no set black and white; save it with 8 or 16 bits")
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


def _with_paint(pixels: Pixels, image: Image.Image) -> Pixels:
    """Return a copy of `pixels` with `coloured` and `invisible` filled in from the image."""
    if image.mode in ("1", "L") or image.mode.startswith("I"):
        return pixels._replace(invisible=pixels.transparent)
    *colours, alpha = (np.asarray(band) for band in image.convert("RGBA").split())
    spread = np.maximum.reduce(colours) - np.minimum.reduce(colours)
    return pixels._replace(coloured=spread > _GREY_SPREAD, invisible=alpha == 0)
