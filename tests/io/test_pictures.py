import contextlib
import hashlib
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from mmfs_marine.io import limits
from mmfs_marine.io.pictures import (
    PICTURE_SUFFIXES,
    find_files,
    fingerprint,
    read_header,
    read_picture,
)
from mmfs_marine.structures import InputError

NOISE = np.random.default_rng(0).integers(0, 256, (16, 24, 3), dtype=np.uint8)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"comment": "x" * 2000}])
def test_a_plain_jpeg_gives_pillows_pixels(tmp_path, options):
    Image.fromarray(NOISE).save(path := tmp_path / "a.jpg", **options)
    with Image.open(path) as expected:
        assert np.array_equal(read_picture(path), expected)
    assert read_header(path) == (24, 16, 1)


@pytest.mark.parametrize(
    ("name", "mode", "colour", "rgb"),
    [
        ("a.PNG", "L", 90, (90, 90, 90)),
        ("a.png", "I;16", 40_000, (156, 156, 156)),
        ("a.tif", "I;16B", 0xA0A0, (160, 160, 160)),
        ("12-bit.tif", "I;16", 3000, (187, 187, 187)),
        ("a.tif", "F", 0.25, (64, 64, 64)),
        ("a.png", "RGBA", (0, 0, 0, 0), (255, 255, 255)),
        ("a.png", "LA", (10, 255), (10, 10, 10)),
        ("a.jpg", "CMYK", (255, 0, 0, 0), (0, 255, 255)),
        ("魚.webp", "RGB", (0, 128, 128), (0, 128, 128)),
        ("a.bmp", "1", 1, (255, 255, 255)),
    ],
)
def test_every_mode_becomes_rgb(tmp_path, name, mode, colour, rgb):
    Image.new(mode, (6, 4), colour).save(tmp_path / name)
    pixels = read_picture(tmp_path / name)
    assert (pixels.shape, pixels.dtype) == ((4, 6, 3), np.uint8)
    np.testing.assert_allclose(pixels[0, 0], rgb, atol=2)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once(tmp_path, suffix, orientation):
    stored = Image.fromarray(NOISE)
    stored.getexif()[274] = orientation
    expected = ImageOps.exif_transpose(stored)
    stored.save(path := tmp_path / f"a{suffix}", exif=stored.getexif(), lossless=True)
    assert np.array_equal(read_picture(path), expected)
    assert read_header(path) == (*expected.size, orientation)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_damage_gives_pixels_of_the_stated_size_or_a_message(tmp_path, suffix):
    Image.fromarray(NOISE).save(path := tmp_path / f"a{suffix}")
    clean = path.read_bytes()

    @given(st.integers(0, 400), st.binary(max_size=2))
    def check(at, insert):
        path.write_bytes(clean[:at] + insert + clean[at + 1 :])
        with contextlib.suppress(InputError):
            width, height, _ = read_header(path)
            if width * height < 10**6:
                assert read_picture(path).shape == (height, width, 3)

    check()


def test_unreadable_files_are_named(tmp_path):
    Image.fromarray(NOISE).save(path := tmp_path / "a.jpg")
    path.write_bytes(path.read_bytes()[:-200])
    (tmp_path / "text.jpg").write_text("<html>")
    for name in ("a.jpg", "text.jpg", "absent.jpg"):
        with pytest.raises(InputError, match=name):
            read_picture(tmp_path / name)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [16_000, 60_000])
@pytest.mark.parametrize("read", [read_header, read_picture])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side, read):
    Image.fromarray(NOISE).save(path := tmp_path / "a.jpg")
    size = struct.pack(">HH", side, side)
    path.write_bytes(path.read_bytes().replace(struct.pack(">HH", 16, 24), size, 1))
    with pytest.raises(InputError, match=f"limit of {limits.MAX_PIXELS:,} pixels"):
        read(path)


def test_fingerprint_is_of_the_pixels_alone(tmp_path):
    exif = Image.Exif()
    exif[271] = "A camera"
    Image.fromarray(NOISE).save(tmp_path / "a.png", exif=exif)
    Image.fromarray(NOISE).save(tmp_path / "b.tif")
    # Model files in use hold digests made in this way.
    expected = hashlib.sha256(b"\x10\0\0\0\x18\0\0\0" + NOISE.tobytes()).hexdigest()[:32]
    assert fingerprint(tmp_path / "a.png") == fingerprint(tmp_path / "b.tif") == expected


def test_find_files(tmp_path):
    wanted = [tmp_path / name for name in ("a/z.JPG", "b.heic", "c.png/d.jpeg")]
    others = ["._b.heic", "Thumbs.db", ".cache/a.jpg", "@eaDir/a.jpg", "jpg"]
    for path in (*wanted, *(tmp_path / name for name in others)):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert find_files(tmp_path, PICTURE_SUFFIXES) == wanted
    tmp_path.joinpath(*"d" * (limits.MAX_DEPTH + 1)).mkdir(parents=True)
    with pytest.raises(InputError, match="nest deeper"):
        find_files(tmp_path, PICTURE_SUFFIXES)
