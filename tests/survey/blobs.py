"""Synthetic footage of coloured blobs, and a small real detector for them."""

import base64
import csv
import re
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image
from scipy import ndimage

from mmfs_marine import survey
from mmfs_marine.structures import Detections

RED, GREEN, BLUE = range(3)
WATER = (20, 40, 60)


class BlobDetector:
    """Finds patches where one channel stands out. A brighter patch scores higher."""

    def __init__(self, species=("red", "green", "blue"), before_call=lambda calls: None):
        self.species = species
        self.thresholds = np.full(3, 0.6, np.float32)
        self.calls = 0
        self.before_call = before_call

    def __call__(self, pixels):
        self.before_call(self.calls)
        self.calls += 1
        rows = []
        ranked = np.sort(pixels, axis=2).astype(np.int16)
        vivid = ranked[..., 2] - ranked[..., 1] > 60
        for label in range(3):
            patches, _ = ndimage.label(vivid & (pixels[..., label] == ranked[..., 2]))
            for number, (ys, xs) in enumerate(ndimage.find_objects(patches), 1):
                values = pixels[ys, xs, label][patches[ys, xs] == number]
                if len(values) >= 20:
                    score = np.median(values) / 255
                    rows.append((score, label, xs.start, ys.start, xs.stop, ys.stop))
        found = np.array(sorted(rows, reverse=True), np.float32).reshape(-1, 6)
        return Detections(found[:, 2:], found[:, 0], found[:, 1].astype(np.int64))


def scene(*blobs, size=(160, 96)):
    """Paint blobs of (channel, x, y) or (channel, x, y, brightness), 16 by 12 pixels each."""
    pixels = np.full((size[1], size[0], 3), WATER, np.uint8)
    for channel, x, y, *brightness in blobs:
        patch = pixels[y : y + 12, max(x, 0) : max(x + 16, 0)]
        patch[:] = 20
        patch[..., channel] = brightness[0] if brightness else 240
    return pixels


def save_picture(path, *blobs, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(scene(*blobs)).save(path, **options)
    return path


def save_video(path, frames, *, rate=10, codec="libx264", times=None, metadata=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    kind = "mpegts" if path.suffix.lower() == ".mts" else None
    settings = {"crf": "12", "g": "10", "threads": "1"}
    if codec == "libx265":
        settings["x265-params"] = "log-level=none:pools=1"
    with av.open(str(path), "w", format=kind, options=options) as container:
        container.metadata.update(metadata or {})
        stream = container.add_stream(codec, rate=rate, options=settings)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        if times:
            stream.codec_context.time_base = Fraction(1, 1000)
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            if times:
                frame.pts, frame.time_base = round(times[index] * 1000), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def dive(frames=40):
    """A red blob throughout; a second one in frames 15 to 24; a dim green one from frame 30."""
    return [
        scene(
            (RED, 4 + 2 * (n % 60), 10),
            *([(RED, 150 - 2 * n, 40, 200)] if 15 <= n < 25 else []),
            *([(GREEN, 60, 70, 170)] if n >= 30 else []),
        )
        for n in range(frames)
    ]


def detect(inputs, out, detector=None, **options):
    inputs = inputs if isinstance(inputs, list) else [inputs]
    return survey.detect(detector or BlobDetector(), inputs, out, **{"model_id": "blobs"} | options)


def table(folder, name):
    with (folder / f"{name}.csv").open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def maxn(folder):
    return {(row["file"], row["species"]): int(row["maxn"]) for row in table(folder, "counts")}


def tables(folder):
    return {name: table(folder, name) for name in ("detections", "counts", "files")}


def leaks(folder, *secrets):
    """Return the files that hold EXIF or a secret, in their name, bytes or embedded pictures."""
    found = []
    for path in filter(Path.is_file, folder.rglob("*")):
        content = path.read_bytes() + bytes(path.relative_to(folder))
        content += b"".join(map(base64.b64decode, re.findall(rb"base64,([\w+/=]+)", content)))
        if any(secret.encode() in content for secret in (*secrets, "Exif\0\0")):
            found.append(path)
    return found
