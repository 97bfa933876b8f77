"""From supports to counts, with the real backbone and the shipped heads."""

import csv
import json
import shutil
import socket
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image
from reef import SPECIES, SUPPORTS, SURVEY, rows_of, write_table
from safetensors.torch import load_file, save_file
from torchvision.ops import box_iou

from mmfs_marine.cli.main import main
from mmfs_marine.detector import load_detector
from mmfs_marine.evaluation import evaluate
from mmfs_marine.fitting import fit
from mmfs_marine.io.labels import read_labels
from mmfs_marine.io.pictures import read_picture
from mmfs_marine.io.video import Frame, write_video
from mmfs_marine.structures import InputError


def run(*arguments):
    return main([str(argument) for argument in arguments])


def counted(model, pixels):
    detector = load_detector(model)
    found = detector(pixels)
    return found[found.scores >= detector.thresholds[found.labels]]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "reef.safetensors"
    assert run("fit", SUPPORTS, "--steps", 0, "--out", path) == 0
    return path


def test_counts_are_right_and_an_unreadable_picture_is_listed(model, tmp_path):
    survey = shutil.copytree(SURVEY, tmp_path / "survey")
    (survey / "broken.jpg").write_bytes(b"not a picture")
    assert run("detect", model, survey, "--out", tmp_path / "out") == 0
    with (tmp_path / "out/counts.csv").open() as stream:
        counts = {(row["file"], row["species"]): int(row["maxn"]) for row in csv.DictReader(stream)}
    assert counts == Counter(row[:2] for row in rows_of(SURVEY))
    assert "broken.jpg,unreadable" in (tmp_path / "out/files.csv").read_text()


def test_evaluate_prints_json_and_refuses_supports(model, capsys):
    assert run("evaluate", model, SURVEY, "--json") == 0
    figures = json.loads(capsys.readouterr().out)
    assert tuple(figures["species"]) == SPECIES
    assert figures["overall"]["ap50"] > 95
    assert run("evaluate", model, SUPPORTS) == 1
    assert "also supports" in capsys.readouterr().err


def test_one_animal_gets_one_box_and_one_species(model):
    boxes = torch.from_numpy(load_detector(model)(read_picture(SURVEY / "survey_1.jpg")).boxes_xyxy)
    assert box_iou(boxes, boxes).triu(1).max() <= 0.5001


def test_a_support_picture_scores_in_its_trial_as_a_new_picture_does(model):
    detector = load_detector(model)
    detector.network.learn_supports(supports := read_labels(SUPPORTS))
    tried = np.concatenate([t.found.scores[t.right] for t in detector.network._trials(supports)])
    new = counted(model, read_picture(SURVEY / "survey_0.jpg")).scores
    assert tried.mean() == pytest.approx(new.mean(), abs=0.1)


def test_an_unlisted_animal_gets_no_name(tmp_path):
    listed = [row for row in rows_of(SUPPORTS) if row[1] != "sea star"]
    fit(write_table(tmp_path / "a.csv", listed), tmp_path / "model", images=SUPPORTS, steps=0)
    found = counted(tmp_path / "model", read_picture(SURVEY / "survey_0.jpg"))
    there = [row for row in rows_of(SURVEY) if row[0] == "survey_0.jpg" and row[1] != "sea star"]
    assert len(found) == len(there)


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (120, 160)])
def test_empty_water_of_any_shape_gets_no_name(model, size):
    assert len(counted(model, np.full((*size, 3), (20, 90, 110), np.uint8))) == 0


def test_a_folder_of_crops_for_each_species(tmp_path):
    for number, (file, species, *box) in enumerate(rows_of(SUPPORTS)):
        (tmp_path / "crops" / species).mkdir(parents=True, exist_ok=True)
        Image.open(SUPPORTS / file).crop(box).save(tmp_path / f"crops/{species}/{number}.png")
    fit(tmp_path / "crops", tmp_path / "model", steps=2)
    scores = evaluate(tmp_path / "model", SURVEY).overall
    assert scores.ap50 > 90
    assert scores.recall > 80


def test_accurate_learns_what_fast_does_and_boxes_more_tightly(tmp_path):
    survey = write_table(tmp_path / "a.csv", [r for r in rows_of(SURVEY) if r[0] == "survey_0.jpg"])
    shutil.copy(SURVEY / "survey_0.jpg", tmp_path)
    fast, accurate = tmp_path / "fast", tmp_path / "accurate"
    for path in (fast, accurate):
        assert run("fit", SUPPORTS, "--preset", path.name, "--steps", 2, "--out", path) == 0
    torch.testing.assert_close(load_file(accurate), load_file(fast))
    assert evaluate(accurate, survey).overall.ap > evaluate(fast, survey).overall.ap


def test_background_and_unlabelled_footage_join_the_supports(tmp_path):
    for name in ("empty", "dives"):
        (tmp_path / name).mkdir()
    Image.new("RGB", (120, 90), (96, 150, 146)).save(tmp_path / "empty/water.png")
    write_video(tmp_path / "dives/a.mp4", [Frame(0, 0, read_picture(SURVEY / "survey_0.jpg"))])
    footage = ("--background", tmp_path / "empty", "--unlabelled", tmp_path / "dives")
    assert run("fit", SUPPORTS, "--steps", 3, "--out", tmp_path / "model", *footage) == 0
    assert len(load_detector(tmp_path / "model").fingerprints) == 6
    assert evaluate(tmp_path / "model", SURVEY).overall.ap50 > 95


def test_five_hundred_supports_fit_without_keeping_their_pictures(tmp_path):
    table = write_table(tmp_path / "a.csv", rows_of(SUPPORTS) * 34)
    assert len(rows_of(SUPPORTS) * 34) >= 500
    fit(table, tmp_path / "model", images=SUPPORTS, steps=0, options={"model.cache_megabytes": 0})
    assert evaluate(tmp_path / "model", SURVEY).overall.ap50 > 95


def test_nothing_about_the_site_leaves(model, tmp_path, monkeypatch):
    """`model` has put the backbone on disk."""
    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError("no network in this test")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    site, out = tmp_path / "secret_bank/dive", tmp_path / "out"
    site.mkdir(parents=True)
    tags = Image.Exif()
    tags[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSMapDatum: "secret_position"}
    Image.open(SUPPORTS / "supports_0.jpg").save(site / "supports_0.jpg", exif=tags)
    assert b"secret_position" in (site / "supports_0.jpg").read_bytes()
    write_table(site / "a.csv", [row for row in rows_of(SUPPORTS) if row[0] == "supports_0.jpg"])
    assert run("fit", site, "--steps", 1, "--out", out / "model") == 0
    assert run("detect", out / "model", site, "--out", out / "results") == 0
    for name in ("coco", "viame", "yolo"):
        assert run("export", out / "results", "--format", name, "--out", out / name) == 0
    assert not attempts
    written = [path for path in out.rglob("*") if path.is_file()]
    assert sum(path.suffix == ".jpg" for path in written) >= 3
    assert not [path for path in written if b"secret_" in path.read_bytes()]


def test_only_training_needs_the_host(tmp_path):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['mmcv', 'mmdet', 'mmcls', 'mmfewshot']))\n"
        "from mmfs_marine.cli.main import main\n"
        f"fit = ['fit', {str(SUPPORTS)!r}, '--out', 'model']\n"
        "assert main([*fit, '--steps', '0']) == 0\n"
        f"assert main(['detect', 'model', {str(SURVEY)!r}, '--out', 'out']) == 0\n"
        "assert main(fit) == 1\n"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"mmfs-marine install-host" in done.stderr


def test_other_files_are_neither_loaded_nor_replaced(tmp_path):
    (tmp_path / "notes.txt").write_text("keep me")
    with pytest.raises(InputError, match="not a model file"):
        fit(SUPPORTS, tmp_path / "notes.txt", steps=0)
    assert (tmp_path / "notes.txt").read_text() == "keep me"
    save_file({}, tmp_path / "later", {"mmfs_marine": '{"version": 2}'})
    with pytest.raises(InputError, match="Upgrade"):
        load_detector(tmp_path / "later")
