import errno
import multiprocessing
import os
import random
import signal
from itertools import count

import pytest
from survey.blobs import RED, BlobDetector, detect, dive, save_picture, save_video, tables
from survey.workers import killed_run, worker

from mmfs_marine.io import durable

# Workers fork from a server that has done the imports, so that each starts at once.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["mmfs_marine.survey", "trackers", "scipy.ndimage"])

FRAMES = 2 * 20 + 4


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drive")
    save_video(folder / "a.mp4", dive(100))
    save_video(folder / "b.mts", dive(100)[::-1])
    for number in range(4):
        save_picture(folder / f"still{number}.png", *[(RED, 20 * n, 10) for n in range(number)])
    (folder / "torn.jpg").write_bytes(b"\xff\xd8")
    return folder


@pytest.fixture(scope="module")
def unbroken(drive, tmp_path_factory):
    out, detector = tmp_path_factory.mktemp("unbroken"), BlobDetector()
    detect(drive, out, detector)
    assert detector.calls == FRAMES
    return tables(out)


def start(target, *arguments):
    process = processes.Process(target=target, args=arguments, daemon=True)
    process.start()
    return process


def exit_code(process):
    process.join(60)
    return process.exitcode


def test_killed_at_ten_random_moments(drive, unbroken, tmp_path):
    moments = random.Random(0)
    for _ in range(10):
        run = start(killed_run, drive, tmp_path, moments.randrange(50, 700))
        assert exit_code(run) == -signal.SIGKILL
    detector = BlobDetector()
    detect(drive, tmp_path, detector)
    assert tables(tmp_path) == unbroken
    assert detector.calls < FRAMES / 2


@pytest.mark.parametrize("dies_at", [None, 7])
def test_two_workers(drive, unbroken, tmp_path, dies_at):
    together, calls = processes.Barrier(2), processes.SimpleQueue()
    workers = [start(worker, drive, tmp_path, together, calls, end) for end in (None, dies_at)]
    assert [exit_code(one) for one in workers] == [0, -signal.SIGKILL if dies_at else 0]
    assert tables(tmp_path) == unbroken
    assert calls.get() + (dies_at or calls.get()) == FRAMES


def test_a_disk_that_fills_again_and_again(drive, unbroken, tmp_path, monkeypatch):
    failures = 0
    for room in count(9):
        writes = count()

        def fsync(descriptor, room=room, writes=writes):
            if next(writes) >= room:
                os.ftruncate(descriptor, os.fstat(descriptor).st_size - 5)
                raise OSError(errno.ENOSPC, "No space left on device")

        monkeypatch.setattr(durable.os, "fsync", fsync)
        try:
            detect(drive, tmp_path)
            break
        except OSError:
            failures += 1
    assert failures > 5
    assert tables(tmp_path) == unbroken
    assert not list(tmp_path.rglob("*.part"))


def test_an_interrupted_video_resumes_at_its_next_frame(drive, unbroken, tmp_path):
    def interrupt(calls):
        if calls == 13:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        detect(drive, tmp_path, BlobDetector(before_call=interrupt))
    detector = BlobDetector()
    detect(drive, tmp_path, detector)
    assert detector.calls == FRAMES - 13
    assert tables(tmp_path) == unbroken


def test_tables_come_during_a_run(drive, tmp_path, monkeypatch):
    monkeypatch.setattr("mmfs_marine.survey.run._PUBLISH_EVERY_S", 0)

    def look(calls):
        if calls == 25:
            assert [row["file"] for row in tables(tmp_path)["files"]] == ["a.mp4"]
            assert "6 of its files are still to be read" in (tmp_path / "report.html").read_text()

    detect(drive, tmp_path, BlobDetector(before_call=look))
    assert "still to be read" not in (tmp_path / "report.html").read_text()
