"""Public data sets, as their tools exported them."""

import numpy as np
import pytest
from label_files import boxes_of

from mmfs_marine.io.labels import inspect_labels, read_labels


def all_boxes(source):
    labelled = read_labels(source)
    rows = boxes_of(labelled) + boxes_of(labelled, ignored=True)
    return sorted(rows, key=lambda row: (*row[:2], *map(round, row[2:])))


@pytest.mark.parametrize(
    ("export", "count"),
    [
        ("pascalvoc_format", 273),
        ("cvat_format", 273),
        ("yolo_format", 273),
        ("openimages_format", 273),
        ("labelme_format", 11),
    ],
)
def test_voc_exports_agree(real_data, export, count):
    boxes = all_boxes(real_data / "voc100" / export)
    names = {row[0] for row in boxes}
    expected = [row for row in all_boxes(real_data / "voc100/coco_format_v1") if row[0] in names]
    assert len(boxes) == count
    assert [row[:2] for row in boxes] == [row[:2] for row in expected]
    np.testing.assert_allclose([r[2:] for r in boxes], [r[2:] for r in expected], atol=0.01)


@pytest.mark.parametrize(
    ("source", "pictures", "boxes", "ignored", "species"),
    [
        ("voc100/pascalvoc_format", 100, 273, 38, 20),
        ("fish_families/data.yaml", 612, 1346, 0, 13),
        ("fish_families/train", 476, 1016, 0, 13),
        ("fish_families/valid/images", 136, 330, 0, 13),
        ("aquarium", 575, 4233, 0, 7),
        ("uodd", 528, 3133, 0, 3),
        ("coco100", 100, 852, 10, 80),
        ("viame/detections.csv", 20, 110, 0, 2),
        ("viame/example_detections.csv", 20, 992, 0, 2),
        ("viame/groundtruth.csv", 16, 51, 0, 2),
    ],
)
def test_sets_load_as_they_are(real_data, source, pictures, boxes, ignored, species):
    reading = inspect_labels(real_data / source)
    counts = sum(reading.boxes.values()), sum(reading.ignored.values()), len(reading.boxes)
    assert (reading.pictures, *counts) == (pictures, boxes, ignored, species)
    errors = {problem.kind for problem in reading.problems if problem.severity == "error"}
    assert errors == ({"missing-picture"} if source.startswith("viame") else set())
