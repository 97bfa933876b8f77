import csv
import json
import subprocess
import sys

import pytest
import yaml
from PIL import ExifTags, Image
from pycocotools.coco import COCO
from survey.blobs import RED, BlobDetector, detect, dive, leaks, save_picture, save_video, table

from mmfs_marine.cli.main import main
from mmfs_marine.structures import InputError
from mmfs_marine.survey import export
from mmfs_marine.survey.review import Review
from mmfs_marine.survey.tables import publish


def viame_rows(path):
    with path.open(newline="") as stream:
        return [row for row in csv.reader(stream) if not row[0].startswith("#")]


def test_coco_follows_the_review(results, tmp_path):
    review = Review(results)
    blue, green = review.cards()[:2]
    review.reject(blue.record, blue.track)
    review.rename(green.record, green.track, "eel")
    assert export(results, tmp_path / "coco", format="coco") == 15

    coco = COCO(tmp_path / "coco/annotations.json")
    names = {number: category["name"] for number, category in coco.cats.items()}
    assert names == {1: "red", 2: "green", 3: "blue", 4: "eel"}
    assert [len(coco.getAnnIds(catIds=number)) for number in names] == [12, 1, 0, 2]
    assert coco.loadAnns(coco.getAnnIds(catIds=2))[0]["bbox"] == [30, 20, 16, 12]
    for image in coco.imgs.values():
        with Image.open(tmp_path / "coco" / image["file_name"]) as picture:
            assert picture.size == (image["width"], image["height"])


def test_one_coco_file_names_the_original_stills(finished, tmp_path):
    export(finished, tmp_path / "a.json", format="coco")
    names = [
        image["file_name"] for image in json.loads((tmp_path / "a.json").read_text())["images"]
    ]
    assert names[-4:] == ["dive.mp4/000035.jpg", "north/a.png", "south/a.png", "water.jpg"]


def test_viame_counts_frames_at_the_sampled_rate(finished, tmp_path):
    export(finished, tmp_path / "viame", format="viame")
    video, stills = tmp_path / "viame/dive.mp4.csv", tmp_path / "viame/stills.csv"
    assert video.read_text().splitlines()[1] == "# metadata,fps: 2"
    assert [row[2] for row in viame_rows(video) if row[0] == "2"] == ["3", "4"]
    last = "7,south/a.png,1,30.0,20.0,46.0,32.0,0.9804,-1,green,0.9804"
    assert stills.read_text().splitlines()[-1] == last
    export(finished, tmp_path / "all.csv", format="viame")
    assert viame_rows(tmp_path / "all.csv") == viame_rows(video) + viame_rows(stills)


def test_yolo_has_a_label_file_for_each_picture(finished, tmp_path):
    export(finished, tmp_path, format="yolo")
    names = yaml.safe_load((tmp_path / "data.yaml").read_text())["names"]
    assert names == {0: "red", 1: "green", 2: "blue"}
    label = (tmp_path / "labels/south/a.png.txt").read_text()
    assert label == "1 0.237500 0.270833 0.100000 0.125000\n"
    assert (tmp_path / "labels/water.txt").read_text() == ""
    assert len(list(tmp_path.glob("images/**/*.jpg"))) == len(list(tmp_path.rglob("*.txt"))) == 11


def test_export_overwrites_neither_results_nor_a_folder(results, tmp_path, capsys):
    with pytest.raises(InputError, match="part of the results"):
        export(results, results / "counts.csv", format="viame")
    with pytest.raises(InputError, match="not an empty folder"):
        export(results, tmp_path, format="yolo")
    assert main(["export", str(tmp_path), "--format", "coco", "--out", "a.json"]) == 1
    assert "holds no results" in capsys.readouterr().err


def test_export_and_review_need_no_torch(finished, tmp_path):
    code = (
        "import sys, mmfs_marine.survey.server; from mmfs_marine.cli.main import main;"
        "sys.exit(main() or 'torch' in sys.modules)"
    )
    arguments = ["export", finished, "--format", "yolo", "--out", tmp_path]
    assert subprocess.run([sys.executable, "-c", code, *arguments]).returncode == 0


def test_names_are_neither_formulas_nor_paths(tmp_path):
    save_picture(tmp_path / "in/=1+1.png", (RED, 10, 10))
    detect(tmp_path / "in", tmp_path / "out", BlobDetector(('@a,"b"/../c', "-b", "ö")))
    counts = table(tmp_path / "out", "counts")
    assert [row["species"] for row in counts] == ['\'@a,"b"/../c', "'-b", "ö"]
    assert {row["file"] for row in counts} == {"'=1+1.png"}
    export(tmp_path / "out", tmp_path / "a.csv", format="viame")
    assert viame_rows(tmp_path / "a.csv")[0][9] == '\'@a,"b"/../c'


def test_no_output_tells_where_the_site_is(tmp_path):
    site, out = tmp_path / "hidden-reef/dive", tmp_path / "out"
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSAreaInformation] = b"planted-tag"
    planted = [
        save_picture(site / "a.jpg", (RED, 10, 10), exif=exif, comment="planted-tag", quality=95),
        save_video(site / "a.mov", dive(10), metadata={"location": "planted-tag"}),
    ]
    assert all(b"planted-tag" in path.read_bytes() for path in planted)
    (site / "bad.png").write_text("no")
    (site / "bad.mp4").write_text("no")
    (site / "gone.jpg").symlink_to(site / "nowhere.jpg")

    detect(site, out / "results", boxed_video=True)
    review = Review(out / "results")
    review.confirm(review.cards()[0].record, review.cards()[0].track)
    publish(out / "results")
    for format in ("coco", "viame", "yolo"):
        export(out / "results", out / format, format=format)
    assert leaks(out, "planted-tag", "hidden-reef", tmp_path.name) == []
