import json
import os
import shutil
import subprocess

import av
import numpy as np
import pytest
from survey.blobs import RED, BlobDetector, detect, dive, save_video, scene, table

from mmfs_marine.io.pictures import read_picture
from mmfs_marine.io.video import duration_s, read_frames
from mmfs_marine.structures import InputError

EVERY_FRAME = 1000


def ffmpeg(program, *arguments):
    if not shutil.which(program) and "CI" not in os.environ:
        pytest.skip(f"{program} is not installed")
    command = [program, "-v", "error", "-threads", "1", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True).stdout


def left_edge(frame):
    return BlobDetector()(frame.pixels).boxes_xyxy[0, 0]


def read_until_fault(path):
    frames = []
    with pytest.raises(InputError) as fault:
        for frame in read_frames(path, EVERY_FRAME):
            frames.append(frame)
    return frames, str(fault.value)


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".MTS", ".avi"])
@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_containers_and_codecs(tmp_path, suffix, codec):
    path, encoded = tmp_path / f"a:b{suffix}", save_video(tmp_path / "a.mts", dive(14), codec=codec)
    tag = ["-tag:v", "HEVC"] if (codec, suffix) == ("libx265", ".avi") else []
    ffmpeg("ffmpeg", "-i", encoded, "-c", "copy", *tag, path)
    frames = list(read_frames(path, 4))
    assert [frame.number for frame in frames] == [0, 3, 5, 8, 10, 13]
    assert [frame.time_s for frame in frames] == [0, 0.3, 0.5, 0.8, 1, 1.3]
    assert [left_edge(frame) for frame in frames] == [4 + 2 * frame.number for frame in frames]
    assert duration_s(path) == pytest.approx(1.4, abs=0.11)


def test_variable_frame_rate_gives_true_times(tmp_path):
    times = [0, 0.04, 0.1, 0.73, 0.75, 2.2, 2.25, 3.001]
    path = save_video(tmp_path / "a.mp4", dive(8), times=times)
    assert [frame.time_s for frame in read_frames(path, EVERY_FRAME)] == times
    assert [frame.number for frame in read_frames(path, 2)] == [0, 3, 5, 7]
    assert [frame.number for frame in read_frames(path, 2, after=3)] == [5, 7]


def test_joined_recordings_run_on(tmp_path):
    path = save_video(tmp_path / "a.mts", dive(10))
    path.write_bytes(path.read_bytes() * 2)
    detect(path, tmp_path / "out", fps=10)
    times = [float(row["time_s"]) for row in table(tmp_path / "out", "detections")]
    assert times == [n / 10 for n in range(20)]


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_rotation_agrees_with_ffmpeg(tmp_path, degrees):
    stored, turned = save_video(tmp_path / "a.mp4", dive(2)), tmp_path / "turned.mp4"
    with av.open(stored) as source, av.open(turned, "w") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        stream.set_display_rotation(degrees)
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                copy.mux(packet)
    ffmpeg("ffmpeg", "-i", turned, "-frames:v", 1, tmp_path / "shown.png")
    shown, read = read_picture(tmp_path / "shown.png"), next(read_frames(turned, 1)).pixels
    assert read.shape == shown.shape == ((96, 160, 3) if degrees == 180 else (160, 96, 3))
    assert BlobDetector()(read).boxes_xyxy == pytest.approx(BlobDetector()(shown).boxes_xyxy, abs=1)


def test_wide_pixels_are_made_square(tmp_path):
    stored, wide = save_video(tmp_path / "a.mts", [scene((RED, 40, 20))] * 3), tmp_path / "wide.mts"
    ffmpeg("ffmpeg", "-i", stored, "-vf", "setsar=3/2", "-c:v", "libx264", wide)
    frame = next(read_frames(wide, 1))
    assert frame.pixels.shape == (96, 240, 3)
    assert left_edge(frame) == pytest.approx(60, abs=2)


@pytest.mark.parametrize("suffix", [".mp4", ".avi", ".mts"])
def test_a_hole_in_the_middle_is_reported_and_read_past(tmp_path, suffix):
    noise = np.random.default_rng(0).integers(0, 255, (40, 96, 160, 3), np.uint8)
    path = save_video(tmp_path / f"a{suffix}", noise)
    data = bytearray(path.read_bytes())
    data[len(data) // 3 : len(data) // 2] = bytes(len(data) // 2 - len(data) // 3)
    path.write_bytes(data)
    frames, message = read_until_fault(path)
    assert "damaged" in message
    assert 20 < len(frames) < 40
    assert frames[-1].time_s > 3


@pytest.mark.parametrize("suffix", [".mp4", ".avi"])
def test_a_copy_that_stopped_short_is_reported(tmp_path, suffix):
    options = {"movflags": "faststart"} if suffix == ".mp4" else {}
    path = save_video(tmp_path / f"a{suffix}", dive(60), **options)
    with av.open(path) as video:
        between_packets = [packet.pos for packet in video.demux()][30]
    path.write_bytes(path.read_bytes()[:between_packets])
    frames, message = read_until_fault(path)
    assert (len(frames), "damaged" in message) == (30, True)


def test_a_playlist_is_not_followed(tmp_path):
    save_video(tmp_path / "other.mp4", dive(2))
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    frames, message = read_until_fault(tmp_path / "list.mp4")
    assert (frames, "cannot be read as a video" in message) == ([], True)


@pytest.mark.parametrize("clip", range(3))
def test_real_clips_agree_with_ffprobe(real_data, clip):
    path = sorted((real_data / "video").glob("*.mp4"))[clip]
    entries = "frame=best_effort_timestamp_time,width,height"
    probe = ffmpeg("ffprobe", "-select_streams", "v", "-show_entries", entries, "-of", "json", path)
    expected = json.loads(probe)["frames"]
    times = [float(frame["best_effort_timestamp_time"]) for frame in expected]
    read = [(f.number, f.time_s, f.pixels.shape) for f in read_frames(path, EVERY_FRAME)]
    assert read == [
        (number, pytest.approx(time - times[0], abs=2e-6), (frame["height"], frame["width"], 3))
        for number, (time, frame) in enumerate(zip(times, expected, strict=True))
    ]
