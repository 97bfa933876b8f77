"""Read pictures as a viewer shows them."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from mmfs_marine.structures import InputError, Pixels

PICTURE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp"})


def read_picture(path: Path) -> Pixels:
    """Return the upright RGB pixels of a picture file."""
    try:
        with Image.open(path) as picture:
            return np.array(ImageOps.exif_transpose(picture).convert("RGB"))
    except OSError as error:
        raise InputError(f"{path}: cannot be read as a picture ({error}).") from error
