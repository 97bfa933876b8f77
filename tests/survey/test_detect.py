import json
import os
import shutil

import av
import numpy as np
import pytest
from PIL import Image
from survey.blobs import (
    BLUE,
    RED,
    BlobDetector,
    detect,
    dive,
    maxn,
    save_picture,
    save_video,
    scene,
    table,
    tables,
)

from mmfs_marine.structures import InputError


def lines(folder, name):
    return (folder / name).read_text().splitlines()


def test_tables_of_stills(finished):
    detections = lines(finished, "detections.csv")
    assert detections[0] == "file,frame,time_s,track,species,score,x1,y1,x2,y2"
    assert detections[-4:] == [
        "north/a.png,,,,red,0.9412,10.0,10.0,26.0,22.0",
        "north/a.png,,,,red,0.8627,60.0,30.0,76.0,42.0",
        "north/a.png,,,,blue,0.6275,100.0,60.0,116.0,72.0",
        "south/a.png,,,,green,0.9804,30.0,20.0,46.0,32.0",
    ]
    assert lines(finished, "counts.csv")[4:7] == [
        "north/a.png,red,2,,,",
        "north/a.png,green,0,,,",
        "north/a.png,blue,1,,,",
    ]
    assert lines(finished, "files.csv") == [
        "file,status,message",
        "dive.mp4,ok,",
        "north/a.png,ok,",
        "south/a.png,ok,",
        "water.jpg,empty,",
    ]


def test_maxn_has_its_time_and_evidence_frame(finished):
    assert lines(finished, "counts.csv")[:4] == [
        "file,species,maxn,frame,time_s,tracks",
        "dive.mp4,red,2,15,1.5,2",
        "dive.mp4,green,1,30,3.0,1",
        "dive.mp4,blue,0,,,0",
    ]
    annotated = finished / "annotated"
    assert sorted(path.relative_to(annotated).as_posix() for path in annotated.rglob("*.jpg")) == [
        "dive.mp4/000015.jpg",
        "dive.mp4/000030.jpg",
        "north/a.png.jpg",
        "south/a.png.jpg",
        "water.jpg",
    ]


def test_annotated_picture_has_the_box_where_the_animal_is(finished):
    drawn = np.array(Image.open(finished / "annotated/south/a.png.jpg").convert("L"), int)
    assert drawn[32, 32:44].mean() > drawn[40, 32:44].mean() + 80


def test_min_score_replaces_the_thresholds(footage, finished, tmp_path):
    detect(footage / "south", tmp_path, min_score=0.3)
    assert (maxn(finished)["south/a.png", "blue"], maxn(tmp_path)["a.png", "blue"]) == (0, 1)


def test_each_species_has_its_own_threshold(footage, tmp_path):
    detector = BlobDetector()
    detector.thresholds = np.array([0.9, 0.5, 0.5], np.float32)
    assert detect(footage / "north", tmp_path, detector).counts == {"red": 1, "green": 0, "blue": 1}


@pytest.mark.parametrize(
    ("inputs", "names"),
    [
        (["north", "water.jpg"], ["a.png", "water.jpg"]),
        (["north", "south"], ["north/a.png", "south/a.png"]),
        (["north/a.png", "south/a.png"], ["1/a.png", "2/a.png"]),
        (["north", "north/a.png"], ["a.png"]),
    ],
)
def test_equal_names_stay_apart(footage, tmp_path, inputs, names):
    detect([footage / name for name in inputs], tmp_path)
    assert [row["file"] for row in table(tmp_path, "files")] == names


def test_names_that_differ_only_in_their_ending_get_a_picture_each(tmp_path):
    for name in ("a.png", "a.jpg", "a.png.jpg", os.fsdecode(b"caf\xe9.png")):
        save_picture(tmp_path / "in" / name, (RED, 10, 10))
    detect(tmp_path / "in", tmp_path / "out")
    assert len(list((tmp_path / "out/annotated").iterdir())) == 4


def test_unreadable_files_are_listed_and_have_no_counts(tmp_path):
    save_picture(tmp_path / "in/good.png", (RED, 10, 10))
    (tmp_path / "in/bad.jpg").write_text("not a picture")
    (tmp_path / "in/bad.mp4").write_bytes(b"")
    (tmp_path / "in/gone.png").symlink_to(tmp_path / "nowhere")
    assert detect(tmp_path / "in", tmp_path / "out").statuses == {"unreadable": 3, "ok": 1}
    for row in table(tmp_path / "out", "files"):
        assert bool(row["message"]) == (row["status"] == "unreadable")
        assert tmp_path.name not in row["message"]
    assert {file for file, _ in maxn(tmp_path / "out")} == {"good.png"}

    save_picture(tmp_path / "in/bad.jpg", (BLUE, 10, 10))
    detect(tmp_path / "in", tmp_path / "out")
    assert maxn(tmp_path / "out")["bad.jpg", "blue"] == 1


def test_damaged_video_keeps_what_could_be_read(tmp_path):
    path = save_video(tmp_path / "cut.mp4", dive(60), movflags="faststart")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    detect(path, tmp_path / "out")
    (row,) = table(tmp_path / "out", "files")
    assert row["status"] == "unreadable"
    assert row["message"].startswith("damaged")
    assert maxn(tmp_path / "out")["cut.mp4", "red"] == 2


@pytest.mark.parametrize("out", [".", "results"])
def test_results_inside_the_input_are_not_surveyed(footage, tmp_path, out):
    shutil.copytree(footage / "north", tmp_path, dirs_exist_ok=True)
    for _ in range(2):
        assert detect(tmp_path, tmp_path / out).statuses == {"ok": 1}


def test_new_files_join_a_run(footage, tmp_path):
    detect(footage / "north", tmp_path)
    detector = BlobDetector()
    detect([footage / "north", footage / "water.jpg"], tmp_path, detector)
    assert (detector.calls, len(table(tmp_path, "files"))) == (1, 2)


@pytest.mark.parametrize(
    ("part", "options", "message"),
    [
        (".", {"model_id": "other"}, "another model"),
        (".", {"min_score": 0.2}, "another --min-score"),
        (".", {"fps": 5}, "another --fps"),
        ("north", {}, "counted twice"),
        ("missing", {}, "does not exist"),
        (".", {"fps": 0}, "above 0"),
        (".", {"fps": float("nan")}, "above 0"),
        (".", {"min_score": 50}, "from 0 to 1"),
    ],
)
def test_refusals_leave_the_results_alone(footage, finished, results, part, options, message):
    with pytest.raises(InputError, match=message):
        detect(footage / part, results, **options)
    assert tables(results) == tables(finished)
    assert lines(results, "run.json") == lines(finished, "run.json")


def test_another_recording_with_the_same_name_is_refused(footage, tmp_path):
    detect(footage / "north", tmp_path)
    with pytest.raises(InputError, match=r"different file named a\.png"):
        detect(footage / "south", tmp_path)


def test_files_of_others_are_not_overwritten(footage, tmp_path):
    (tmp_path / "counts.csv").write_text("mine")
    with pytest.raises(InputError, match="would be overwritten"):
        detect(footage, tmp_path)
    with pytest.raises(InputError, match="No pictures or videos"):
        detect(tmp_path, tmp_path / "out")


def test_a_later_format_is_refused(footage, results):
    run = json.loads((results / "run.json").read_text())
    (results / "run.json").write_text(json.dumps(run | {"format": 2}))
    with pytest.raises(InputError, match="Upgrade"):
        detect(footage, results)


def test_empty_stretches_keep_a_frame_every_ten_seconds(tmp_path):
    frames = [scene((RED, 10, 10)) if n == 3 else scene() for n in range(22)]
    detect(save_video(tmp_path / "a.mp4", frames, rate=1), tmp_path / "out")
    kept = sorted(int(path.stem) for path in tmp_path.glob("out/records/*/*.jpg"))
    assert kept == [0, 3, 4, 10, 20]


def test_boxed_video_can_be_added_to_a_finished_run(footage, results):
    detector = BlobDetector()
    detect(footage, results, detector, boxed_video=True)
    with av.open(results / "annotated/dive.mp4/boxes.mp4") as video:
        assert [frame.time for frame in video.decode()] == [n / 2 for n in range(8)]
    assert detector.calls == 0
