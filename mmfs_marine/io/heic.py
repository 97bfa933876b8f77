"""HEIC pictures (ISO/IEC 23008-12), as a Pillow plugin that decodes with PyAV.

FFmpeg decodes each coded item of the file as a stream, but PyAV does not say how they fit
together. Phones store a picture as a grid of such items, with a crop and a rotation, so this
module reads that layout from the file's `meta` box.
"""

import io
import math
import struct
from collections.abc import Iterator
from typing import IO, Any

from PIL import Image, ImageFile

from mmfs_marine.io import limits

_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_QUARTER_TURNS = (Image.Transpose.ROTATE_90, Image.Transpose.ROTATE_180, Image.Transpose.ROTATE_270)
_MIRRORS = (Image.Transpose.FLIP_TOP_BOTTOM, Image.Transpose.FLIP_LEFT_RIGHT)
_MAX_META_BYTES = 2**20

Box = tuple[bytes, bytes]
"""A four-letter type and its content."""


class HeicFile(ImageFile.ImageFile):
    """The primary picture of a HEIC file, upright and in 8-bit RGB."""

    format = "HEIC"
    format_description = "High Efficiency Image File"

    def _open(self) -> None:
        assert self.fp is not None
        meta = dict(_boxes(_read_meta(self.fp)[4:]))
        (primary,) = struct.unpack_from(">I" if meta[b"pitm"][0] else ">H", meta[b"pitm"], 4)
        properties = _properties(meta[b"iprp"])
        self._tiles = _tiles(meta.get(b"iref", bytes(4)), primary) or [primary]
        self._canvas = _extent(properties[primary])
        self._tile_size = _extent(properties[self._tiles[0]])
        self._steps, self._size = _steps(properties[primary], self._canvas)
        self._mode = "RGB"
        self._decoded = False

    def load(self) -> Any:
        if not self._decoded:
            picture = self._join_tiles()
            for step in self._steps:
                picture = picture.crop(step) if isinstance(step, tuple) else picture.transpose(step)
            self.im = picture.im
            self._decoded = True
        return Image.Image.load(self)

    def _join_tiles(self) -> Image.Image:
        import av

        width, height = self._tile_size
        columns, rows = math.ceil(self._canvas[0] / width), math.ceil(self._canvas[1] / height)
        if columns * rows != len(self._tiles):
            raise OSError("its tiles do not form a grid")
        if math.prod(self._canvas) > limits.MAX_PIXELS:
            raise Image.DecompressionBombError
        canvas = Image.new("RGB", self._canvas)
        waiting: dict[int, list[tuple[int, int]]] = {}
        for at, item in enumerate(self._tiles):
            waiting.setdefault(item, []).append((at % columns * width, at // columns * height))
        assert self.fp is not None
        self.fp.seek(0)
        with av.open(self.fp, "r", format="mov") as container:
            for packet in container.demux():
                stream = packet.stream
                if packet.size and isinstance(stream, av.VideoStream) and stream.id in waiting:
                    tile = (stream.decode(packet) or stream.decode(None))[0].to_image()
                    for corner in waiting.pop(stream.id):
                        canvas.paste(tile, corner)
        if waiting:
            raise OSError("some of its tiles are missing")
        return canvas


def register() -> None:
    """Let Pillow open HEIC files."""
    Image.register_open(
        "HEIC", HeicFile, lambda start: start[4:8] == b"ftyp" and start[8:12] in _BRANDS
    )


def _walk(file: IO[bytes]) -> Iterator[tuple[bytes, int]]:
    """Yield each box's type and content length, with the file at the start of that content."""
    while len(head := file.read(8)) == 8:
        size, kind = struct.unpack(">I4s", head)
        length = struct.unpack(">Q", file.read(8))[0] - 16 if size == 1 else size - 8
        if length < 0:
            return
        end = file.tell() + length
        yield kind, length
        file.seek(end)


def _read_meta(file: IO[bytes]) -> bytes:
    for kind, length in _walk(file):
        if kind == b"meta" and length <= _MAX_META_BYTES:
            return file.read(length)
    raise OSError("it describes no picture")


def _boxes(data: bytes) -> list[Box]:
    file = io.BytesIO(data)
    return [(kind, file.read(length)) for kind, length in _walk(file)]


def _properties(iprp: bytes) -> dict[int, list[Box]]:
    """Return each item's properties, in the order in which they apply."""
    boxes = _boxes(iprp)
    known = _boxes(dict(boxes)[b"ipco"])
    properties = {}
    for table in (content for kind, content in boxes if kind == b"ipma"):
        head = struct.Struct(">IB" if table[0] else ">HB")
        # The top bit of each index marks the property as essential.
        code, mask = ("H", 0x7FFF) if table[3] & 1 else ("B", 0x7F)
        at = 8
        for _ in range(*struct.unpack_from(">I", table, 4)):
            item, count = head.unpack_from(table, at)
            indexes = struct.unpack_from(f">{count}{code}", table, at + head.size)
            properties[item] = [known[(index & mask) - 1] for index in indexes if index & mask]
            at += head.size + count * struct.calcsize(code)
    return properties


def _tiles(iref: bytes, item: int) -> list[int]:
    """Return the items from which one is derived, row by row."""
    code = "I" if iref[0] else "H"
    head = struct.Struct(f">{code}H")
    for kind, content in _boxes(iref[4:]):
        source, count = head.unpack_from(content)
        if kind == b"dimg" and source == item:
            return list(struct.unpack_from(f">{count}{code}", content, head.size))
    return []


def _extent(properties: list[Box]) -> tuple[int, int]:
    return struct.unpack_from(">II", dict(properties)[b"ispe"], 4)


def _steps(
    properties: list[Box], size: tuple[int, int]
) -> tuple[list[Image.Transpose | tuple[int, int, int, int]], tuple[int, int]]:
    """Return the crops and turns that make the picture upright, and its size after them."""
    steps: list[Image.Transpose | tuple[int, int, int, int]] = []
    for kind, content in properties:
        if kind == b"clap":
            numbers = struct.unpack(">4IiIiI", content)
            width, height, dx, dy = (numbers[at] / numbers[at + 1] for at in range(0, 8, 2))
            left, top = int((size[0] - width) / 2 + dx), int((size[1] - height) / 2 + dy)
            size = round(width), round(height)
            steps.append((left, top, left + size[0], top + size[1]))
        elif kind == b"irot" and (quarters := content[0] & 3):
            steps.append(_QUARTER_TURNS[quarters - 1])
            size = size if quarters == 2 else (size[1], size[0])
        elif kind == b"imir":
            steps.append(_MIRRORS[content[0] & 1])
    return steps, size
