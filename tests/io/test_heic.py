"""The files in `pictures/` hold four coloured fields, encoded by libheif."""

import contextlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmfs_marine.io.pictures import read_header, read_picture
from mmfs_marine.structures import InputError

FILES = Path(__file__).with_name("pictures")


def fields(width, height):
    pixels = np.empty((height, width, 3), int)
    pixels[:32, :64], pixels[:32, 64:] = (200, 30, 30), (30, 200, 30)
    pixels[32:, :64], pixels[32:, 64:] = (30, 30, 200), (200, 200, 30)
    return pixels


@pytest.mark.parametrize(
    ("name", "upright"),
    [
        ("tiled_turned.heic", np.rot90(fields(150, 100), -1)),
        ("cropped_mirrored.heic", np.rot90(fields(101, 75), -1)[::-1]),
    ],
    ids=["tiled", "cropped"],
)
def test_tiles_crop_and_rotation(name, upright):
    pixels = read_picture(FILES / name)
    assert read_header(FILES / name)[:2] == pixels.shape[1::-1] == upright.shape[1::-1]
    assert np.abs(pixels - upright).mean() < 4


def test_damage_gives_pixels_of_the_stated_size_or_a_message(tmp_path):
    clean = (FILES / "tiled_turned.heic").read_bytes()
    path = tmp_path / "a.heic"

    @given(st.integers(0, len(clean)), st.binary(max_size=1))
    def check(at, insert):
        path.write_bytes(clean[:at] + (insert and insert + clean[at + 1 :]))
        with contextlib.suppress(InputError):
            assert read_picture(path).shape[1::-1] == read_header(path)[:2]

    check()
