"""What a survey costs in time and memory.

    python benchmarks/survey_cost.py frames MODEL VIDEO...   a frame against a still of its size
    python benchmarks/survey_cost.py memory                  peak memory at 1 and 10 minutes
    python benchmarks/survey_cost.py page                    the review page at 10,000 cards

`memory` and `page` use a stand-in that returns ten boxes, so they measure all but the network.
Leave MMFS_MARINE_CACHE unset for `frames`.
"""

import argparse
import multiprocessing
import resource
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import av
import numpy as np
from PIL import Image

from mmfs_marine.io.video import Frame, read_frames, write_video
from mmfs_marine.structures import Detections, Detector, Pixels
from mmfs_marine.survey import detect
from mmfs_marine.survey.run import DEFAULT_FPS


class TenBoxes:
    species = ("ray", "eel", "cod")
    thresholds = np.zeros(3, np.float32)

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)

    def __call__(self, pixels: Pixels) -> Detections:
        height, width = pixels.shape[:2]
        boxes = np.array([[n / 10, n % 3 / 4, (n + 0.6) / 10, n % 3 / 4 + 0.1] for n in range(10)])
        boxes_xyxy = (boxes * [width, height, width, height]).astype(np.float32)
        return Detections(boxes_xyxy, self._random.random(10, np.float32), np.arange(10) % 3)


def seconds(action: Callable[..., object], *arguments: object, **options: object) -> float:
    start = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - start


def frames(detector: Detector, videos: Sequence[Path], scratch: Path, rounds: int = 3) -> None:
    """Time whole runs on the videos, and on their sampled frames as JPEG files, in turn."""
    stills = scratch / "stills"
    stills.mkdir()
    sampled = (frame for video in videos for frame in read_frames(video, DEFAULT_FPS))
    for count, frame in enumerate(sampled, 1):
        Image.fromarray(frame.pixels).save(stills / f"{count}.jpg", quality=92)
    detect(detector, videos[:1], scratch / "warm-up", model_id="")
    times = {"frame": [], "still": []}
    for turn in range(rounds):
        for kind, inputs in (("frame", videos), ("still", [stills])):
            out = scratch / f"{kind}{turn}"
            times[kind].append(seconds(detect, detector, inputs, out, model_id="") / count)
    frame_s, still_s = map(statistics.median, times.values())
    print(f"{count} frames of {frame.pixels.shape[1]} x {frame.pixels.shape[0]}, {rounds} rounds")
    print(f"A frame {frame_s:.3f} s, a still {still_s:.3f} s, ratio {frame_s / still_s:.2f}")


def peak_megabytes(video: Path) -> float:
    detect(TenBoxes(), [video], video.with_suffix(""), model_id="")
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def memory(scratch: Path) -> None:
    """Loop one synthetic second of 1080p at 30 frames a second, and survey it in a new process."""
    ramp = np.broadcast_to(np.arange(1920, dtype=np.uint8)[:, None], (1080, 1920, 3))
    second = scratch / "second.mp4"
    write_video(second, (Frame(n, n / 30, np.roll(ramp, 2 * n, axis=1)) for n in range(30)))
    for minutes in (1, 10):
        video = scratch / f"{minutes}.mp4"
        with av.open(second) as source, av.open(video, "w") as looped:
            stream = looped.add_stream_from_template(source.streams.video[0])
            for offset_s in range(60 * minutes):
                source.seek(0)
                for packet in filter(lambda packet: packet.size, source.demux()):
                    packet.pts = packet.dts = packet.pts + round(offset_s / packet.time_base)
                    packet.stream = stream
                    looped.mux(packet)
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
            print(f"{minutes} min: peak {process.submit(peak_megabytes, video).result():.0f} MB")


def page(scratch: Path) -> None:
    """Time Chromium on a run of 1,000 small stills with ten cards each."""
    from playwright.sync_api import sync_playwright

    from mmfs_marine.survey.server import serve_review

    (scratch / "stills").mkdir()
    for number in range(1000):
        Image.new("RGB", (320, 180), (20, 60, number % 256)).save(scratch / f"stills/{number}.jpg")
    detect(TenBoxes(), [scratch / "stills"], scratch / "results", model_id="")
    with serve_review(scratch / "results") as address, sync_playwright() as playwright:
        tab = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        ).new_page()
        tab.goto("about:blank")

        def until(action: Callable[[str], object], argument: str, condition: str) -> None:
            action(argument)
            tab.wait_for_function(f"() => {condition}")

        drawn = (
            "document.images.length && [...document.images].every((one) => one.naturalWidth)"
            " && document.querySelector('#frame image')"
        )
        print(f"Open, with its pictures: {seconds(until, tab.goto, address, drawn):.2f} s")
        saved = [
            seconds(
                until, tab.keyboard.press, "y", f"document.querySelector('progress').value > {n}"
            )
            for n in range(30)
        ]
        print(f"From a key to its saved decision: median {statistics.median(saved):.3f} s")
        print(f"To the last card: {seconds(until, tab.keyboard.press, 'End', drawn):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("frames", "memory", "page"))
    parser.add_argument("model", type=Path, nargs="?")
    parser.add_argument("videos", type=Path, nargs="*")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if args.what == "frames":
            from mmfs_marine.detector import load_detector

            frames(load_detector(args.model), args.videos, Path(scratch))
        else:
            {"memory": memory, "page": page}[args.what](Path(scratch))


if __name__ == "__main__":
    main()
