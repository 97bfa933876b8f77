"""The `discover` command and supports without boxes, with the real backbones."""

import csv
import json

import numpy as np
import pytest
import torch
from PIL import Image
from reef import SPECIES, SURVEY, one_animal_a_picture
from torchvision.ops import box_iou

from mmfs_marine.cli.main import main
from mmfs_marine.discovery.objects import METHODS, ObjectFinder
from mmfs_marine.evaluation import evaluate
from mmfs_marine.io.labels import read_labels
from mmfs_marine.supports import read_supports


def run(*arguments):
    return main([str(argument) for argument in arguments])


def table(path):
    with path.open() as stream:
        return list(csv.DictReader(stream))


def overlap(first, second):
    return box_iou(*(torch.tensor(np.float32(box)).view(1, 4) for box in (first, second))).item()


@pytest.fixture(scope="module")
def photographs(tmp_path_factory):
    """A folder of wide scenes for each species, and each scene's true box."""
    folder, truth = tmp_path_factory.mktemp("photographs"), {}
    for cell in one_animal_a_picture(folder / "cells", each=4).pictures:
        path = folder / "species" / SPECIES[cell.labels[0]] / cell.path.name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.open(cell.path).resize((180, 180)).save(path)
        truth[path.name] = cell.boxes_xyxy[0] * 1.5
    return folder / "species", truth


@pytest.mark.parametrize("method", METHODS)
def test_a_blank_picture_has_no_object_and_a_sliver_no_error(method):
    finder, rng = ObjectFinder(method), np.random.default_rng(0)
    assert finder(np.full((200, 300, 3), (20, 90, 110), np.uint8)) == []
    assert finder(rng.integers(88, 93, (200, 300, 3), np.uint8)) == []
    assert finder(np.zeros((1, 1, 3), np.uint8)) == []
    sliver = np.zeros((3, 400, 3), np.uint8)
    sliver[:, 100:200] = 255
    assert all((o.box_xyxy <= [400, 3, 400, 3]).all() for o in finder(sliver, 3))


@pytest.mark.parametrize("method", METHODS)
def test_a_huge_picture_gets_its_box_and_mask_in_its_own_pixels(method, photographs, tmp_path):
    folder, truth = photographs
    path = min(folder.glob("urchin/*"))
    Image.open(path).resize((3600, 3600)).save(tmp_path / "huge.jpg")
    options = "--masks", "--method", method, "--max-objects", 1
    assert run("discover", tmp_path / "huge.jpg", "--out", tmp_path / "out", *options) == 0
    (row,) = table(tmp_path / "out/detections.csv")
    assert overlap([row[key] for key in ("x1", "y1", "x2", "y2")], truth[path.name] * 20) > 0.6
    mask = Image.open(tmp_path / "out/masks/huge.png")
    assert mask.size == (3600, 3600) and mask.getextrema() == (0, 1)
    assert overlap(mask.getbbox(), truth[path.name] * 20) > 0.6


def test_files_stay_apart_and_a_second_run_passes_over_its_own(photographs, tmp_path):
    animal = Image.open(min(photographs[0].glob("urchin/*")))
    (tmp_path / "dive").mkdir()
    for name in ("a.png", "a.jpg", "dive/a.png"):
        animal.save(tmp_path / name)
    Image.new("RGB", (50, 50)).save(tmp_path / "night.png")
    (tmp_path / "broken.jpg").write_bytes(b"no picture")
    out = tmp_path / "out"
    for _ in range(2):
        assert run("discover", tmp_path, "--out", out, "--masks") == 0
    statuses = {row["file"]: row["status"] for row in table(out / "files.csv")}
    expected = dict.fromkeys(("a.png", "a.jpg", "dive/a.png"), "ok")
    assert statuses == expected | {"night.png": "empty", "broken.jpg": "unreadable"}
    assert str(tmp_path) not in (out / "files.csv").read_text()
    assert len(list(out.glob("masks/**/*.png"))) == 4
    assert (
        "Model-labelled" in json.loads((out / "discovered.json").read_text())["info"]["description"]
    )
    assert read_labels(out / "discovered.json", tmp_path).species == ("object",)
    assert run("discover", tmp_path, "--out", tmp_path / "dive") == 1


def test_picture_level_labels_give_box_and_species(photographs, tmp_path):
    cells = one_animal_a_picture(tmp_path / "cells", each=1)
    options = "--species", photographs[0], "--max-objects", 1
    assert run("discover", tmp_path / "cells", "--out", tmp_path / "out", *options) == 0
    named = [row["species"] for row in table(tmp_path / "out/detections.csv")]
    assert named == [cells.species[cell.labels[0]] for cell in cells.pictures]


def test_fit_boxes_photographs_and_takes_the_corrected_boxes_back(photographs, tmp_path):
    folder, truth = photographs
    model, boxes = tmp_path / "reef.safetensors", tmp_path / "reef_boxes.json"
    assert run("fit", folder, "--steps", 0, "--out", model) == 0
    chosen = read_labels(boxes, folder).pictures
    assert len(chosen) == len(truth) and (tmp_path / "reef_boxes.jpg").exists()
    overlaps = [overlap(p.boxes_xyxy[0], truth[p.path.name]) for p in chosen]
    assert min(overlaps) > 0.3 and np.mean(overlaps) > 0.7
    assert evaluate(model, SURVEY).overall.ap50 > 90

    corrected = json.loads(boxes.read_text())
    corrected["annotations"][0]["bbox"] = [10, 10, 100, 100]
    boxes.write_text(json.dumps(corrected))
    assert read_supports(boxes, folder).pictures[0].boxes_xyxy.tolist() == [[10, 10, 110, 110]]
    assert run("fit", folder, "--steps", 0, "--out", model) == 0
    assert json.loads(boxes.read_text()) == corrected


def test_a_large_tight_crop_stays_whole(photographs, tmp_path):
    folder, truth = photographs
    for path in folder.glob("urchin/*"):
        (tmp_path / "urchin").mkdir(exist_ok=True)
        crop = Image.open(path).resize((240, 240), box=tuple(truth[path.name]))
        crop.save(tmp_path / "urchin" / path.name)
    assert all(
        p.boxes_xyxy.tolist() == [[0, 0, 240, 240]] for p in read_supports(tmp_path).pictures
    )
