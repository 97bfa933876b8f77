"""Find pictures, and read them as a viewer shows them."""

import hashlib
import os
import struct
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image

from mmfs_marine.io import heic, limits
from mmfs_marine.structures import InputError, Pixels

PICTURE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp", ".heic", ".heif", ".hif"}
)

heic.register()
if Image.MAX_IMAGE_PIXELS:  # Pillow's own limit lies under what some cameras and phones take.
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, limits.MAX_PIXELS)

# Pillow knows many more, some of which it reads by starting another program.
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "HEIC")
_SYSTEM_NAMES = frozenset(
    {"__macosx", "$recycle.bin", "system volume information", "@eadir", "lost+found"}
)
_JPEG_FRAMES = (0xFFC0, 0xFFC1, 0xFFC2)
_JPEG_TABLES = (0xFFE0, 0xFFDB, 0xFFC4, 0xFFDD, 0xFFFE)  # With JFIF and comments, but not EXIF.
_JPEG_SCAN = 0xFFDA
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class Header(NamedTuple):
    """A picture's upright size, and the EXIF orientation (1 to 8) that makes it upright."""

    width: int
    height: int
    orientation: int


def is_system_name(name: str) -> bool:
    """Whether a file or folder is hidden, or one that a system or an office program keeps."""
    return name.startswith((".", "~$")) or name.lower() in _SYSTEM_NAMES


def find_files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """List the files at any depth with one of these lower-case suffixes, in any case, sorted.

    Hidden and system files are passed over. Links are followed, except back up the tree.
    """

    def walk(parent: Path, above: tuple[Path, ...]) -> Iterator[Path]:
        real = parent.resolve()
        if real in above:
            return
        if len(above) > limits.MAX_DEPTH:
            raise InputError(
                f"{folder}: its folders nest deeper than the limit of {limits.MAX_DEPTH} levels."
            )
        with os.scandir(parent) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        for entry in entries:
            name = entry.name.lower()
            if is_system_name(name):
                continue
            if entry.is_dir():
                yield from walk(parent / entry.name, (*above, real))
            elif name[name.rfind(".") :] in suffixes and (entry.is_file() or entry.is_symlink()):
                yield parent / entry.name

    return list(walk(folder, ()))


def read_header(path: Path) -> Header:
    """Return a picture's size and orientation without decoding it."""
    if header := _bare_jpeg_header(path):
        return header
    with _opened(path) as picture:
        orientation = _orientation(picture)
        width, height = picture.size
        if orientation >= 5 and picture.format != "TIFF":
            width, height = height, width
        return Header(width, height, orientation)


def read_picture(path: Path) -> Pixels:
    """Return the upright RGB pixels of a picture file."""
    with _opened(path) as picture:
        # Pillow turns a TIFF itself.
        turn = None if picture.format == "TIFF" else _TO_UPRIGHT.get(_orientation(picture))
        rgb = _to_rgb(picture)
        return np.array(rgb if turn is None else rgb.transpose(turn))


def fingerprint(path: Path) -> str:
    """Return a digest of the upright pixels, whatever the file's name, metadata or container.

    Model files store it, so its definition must not change.
    """
    pixels = read_picture(path)
    digest = hashlib.sha256(struct.pack("<II", *pixels.shape[:2]))
    digest.update(pixels.data)
    return digest.hexdigest()[:32]


def _bare_jpeg_header(path: Path) -> Header | None:
    """Return the header of a JPEG without metadata, or None to leave the file to Pillow.

    Large sets are mostly video frames and exports like this, and Pillow takes six times as long.
    """
    with suppress(OSError, struct.error), open(path, "rb", buffering=0) as file:
        data = file.read(1024)
        at, height, width = 2, 0, 0
        while data.startswith(b"\xff\xd8"):
            marker, length = struct.unpack_from(">HH", data, at)
            if marker in _JPEG_FRAMES:
                height, width = struct.unpack_from(">HH", data, at + 5)
            elif marker == _JPEG_SCAN and 0 < width * height <= limits.MAX_PIXELS:
                return Header(width, height, 1)
            elif marker not in _JPEG_TABLES:
                break
            at += 2 + length
    return None


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    too_large = InputError(
        f"{path}: has more than the limit of {limits.MAX_PIXELS:,} pixels. Cut it into tiles."
    )
    try:
        limits.check_size(path, limits.MAX_PICTURE_BYTES)
        with Image.open(path, formats=_FORMATS) as picture:
            if picture.width * picture.height > limits.MAX_PIXELS:
                raise too_large
            yield picture
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise too_large from error
    except Image.UnidentifiedImageError as error:
        raise InputError(
            f"{path}: is damaged, or is not a JPEG, PNG, TIFF, WebP, HEIC or BMP picture."
        ) from error
    except Exception as error:  # On damaged files the decoders raise errors of any type.
        raise InputError(f"{path}: cannot be read as a picture ({error}).") from error


def _orientation(picture: Image.Image) -> int:
    # The base method reads the header alone, where PNG's own would decode the picture.
    try:
        value = Image.Image.getexif(picture).get(ExifTags.Base.Orientation)
    except (SyntaxError, struct.error):  # Viewers show a picture with broken EXIF as stored.
        return 1
    return int(value) if value in _TO_UPRIGHT else 1


def _to_rgb(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith(("I", "F")):
        picture = Image.fromarray(_to_8_bits(np.asarray(picture)))
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    return picture.convert("RGB")


def _to_8_bits(grey: np.ndarray) -> Pixels:
    """Scale by the sensor's depth: cameras store 10, 12 or 14 bits in a 16-bit file."""
    values = np.nan_to_num(grey.astype(np.float32), posinf=0).clip(min=0)
    peak = float(values.max())
    depths = (1, 255) if grey.dtype.kind == "f" else (255, 1023, 4095, 16383, 65535)
    white = next((depth for depth in depths if peak <= depth), peak)
    return np.rint(values * (255 / white)).astype(np.uint8)
