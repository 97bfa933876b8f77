import json

import label_files as files
import numpy as np
import pytest
from label_files import SCENE, picture, table, write

from mmfs_marine import checking
from mmfs_marine.cli.main import main
from mmfs_marine.io.labels import read_labels
from mmfs_marine.io.labels.names import alike_names
from mmfs_marine.io.pictures import read_picture


def found(*arguments, **options):
    return [(p.severity, p.kind) for p in checking.check(*arguments, **options).problems]


@pytest.mark.parametrize(
    ("one", "other", "kind"),
    [
        ("Cod", "cod", "same-name"),
        ("sea urchin", "sea_urchin", "same-name"),
        ("star fish", "starfish", "same-name"),
        ("haddock", "hadock", "similar-name"),
        ("sea urchin", "sea urchen", "similar-name"),
        ("fish", "fsih", "similar-name"),
        ("ray", "rays", "similar-name"),
        ("Mérou", "Merou", "similar-name"),
        ("0B", "1B", None),
        ("sponge1", "sponge2", None),
        ("Porites sp. A", "Porites sp. B", None),
        ("cod", "cob", None),
        ("skate", "shark", None),
    ],
)
def test_alike_names(one, other, kind):
    for names in ([one, other], [other, one]):
        assert [problem.kind for problem in alike_names(names)] == ([kind] if kind else [])


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        (("a.jpg", "cod", 5, 5, 5, 9), ("warning", "empty-box")),
        (("a.jpg", "cod", 50, 5, 20, 9), ("error", "inverted-box")),
        (("a.jpg", "cod", 200, 5, 220, 9), ("error", "box-outside")),
        (("a.jpg", "cod", 150, 5, 220, 9), ("warning", "box-over-edge")),
        (("gone.jpg", "cod", 1, 2, 30, 40), ("error", "missing-picture")),
        (("a.jpg", "Cod", 1, 2, 30, 40), ("error", "same-name")),
        (("a.jpg", "cod ", 1, 2, 30, 40), ("warning", "merged-name")),
    ],
)
def test_problems_in_the_labels(tmp_path, row, problem):
    files.write_scene(tmp_path, "table")
    assert found(table(tmp_path / "boxes.csv", [*SCENE, row])) == [problem]


def test_empty_boxes_are_left_out_and_others_clipped(tmp_path):
    picture(tmp_path / "a.jpg")
    table(tmp_path / "x.csv", [("a.jpg", "cod", 5, 5, 5, 9), ("a.jpg", "cod", -9, 5, 220, 9)])
    assert files.boxes_of(read_labels(tmp_path)) == [("a.jpg", "cod", 0, 5, 200, 9)]


def test_problems_in_the_pictures(tmp_path):
    picture(tmp_path / "cod/a.jpg")
    picture(tmp_path / "ling/copy.jpg")
    cut = picture(tmp_path / "ling/cut.jpg")
    cut.write_bytes(cut.read_bytes()[:-100])
    (tmp_path / "tusk").mkdir()
    assert found(tmp_path) == [
        ("error", "unreadable-picture"),
        ("warning", "no-supports"),
        ("warning", "duplicate-picture"),
    ]


@pytest.mark.parametrize("decoded_by_default", [0, 1000])
def test_a_support_in_the_test_set(tmp_path, monkeypatch, decoded_by_default):
    monkeypatch.setattr(checking, "DECODED_BY_DEFAULT", decoded_by_default)
    picture(tmp_path / "train/cod/a.png")
    picture(tmp_path / "test/cod/renamed.tif")
    picture(tmp_path / "test/ling/a.png", colour="navy")
    expected = [("error", "support-in-test"), ("warning", "no-supports")]
    assert found(tmp_path) == found(tmp_path / "train", test=tmp_path / "test") == expected


def test_json_counts_all_boxes_even_without_pictures(tmp_path, capsys):
    content = files.coco()
    content["annotations"][2]["iscrowd"] = 1
    assert main(["check", str(write(tmp_path / "x.json", content)), "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert (report["pictures"], report["ignored"]) == (2, {"cod": 1})
    assert report["boxes"] == {"sea urchin": 1, "Mérou": 1, "cod": 1}
    assert [problem["kind"] for problem in report["problems"]] == ["missing-picture"] * 2


def test_text_and_contact_sheet(tmp_path, capsys):
    picture(tmp_path / "set/cod/a.png", colour="red")
    picture(tmp_path / "set/ling/a.png", colour="blue")
    assert main(["check", str(tmp_path / "set"), "--sheet", str(tmp_path / "sheet.png")]) == 0
    assert "2 pictures, 2 boxes, 2 species" in capsys.readouterr().out
    rows = np.split(read_picture(tmp_path / "sheet.png"), 2)
    assert [row[90, 68].tolist() for row in rows] == [[255, 0, 0], [0, 0, 255]]


def test_the_sheet_never_replaces_a_support(tmp_path, capsys):
    support = picture(tmp_path / "cod/a.png")
    before = support.read_bytes()
    assert main(["check", str(tmp_path), "--sheet", str(support)]) == 1
    assert "one of the dataset's pictures" in capsys.readouterr().err
    assert support.read_bytes() == before
