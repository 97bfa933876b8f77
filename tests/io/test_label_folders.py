"""Finding labels in a folder, and the pictures that they mean."""

import label_files as files
import numpy as np
import pytest
from label_files import boxes_of, kinds, picture, table, write
from PIL import Image

from mmfs_marine.io.labels import read_labels
from mmfs_marine.io.pictures import read_picture
from mmfs_marine.structures import InputError

BOX = ("cod", 10, 20, 50, 60)


def paths(source, **options):
    return [p.path for p in read_labels(source, **options).pictures]


@pytest.mark.parametrize(
    "name",
    [
        "C:\\Users\\kim\\survey\\dive1\\Mérou 魚.JPG",
        "/home/kim/dive1/Mérou 魚.JPG",
        "../../elsewhere/DIVE1/me\u0301rou 魚.jpg",
        "dive1/Mérou 魚",
        "/data/upload/dive1/0a1b2c3d-M%C3%A9rou%20%E9%AD%9A.JPG",
    ],
)
def test_paths_from_another_computer(tmp_path, name):
    wanted = picture(tmp_path / "stills/dive1/Mérou 魚.JPG")
    picture(tmp_path / "stills/dive2/Mérou 魚.JPG")
    assert paths(table(tmp_path / "x.csv", [(name, *BOX)])) == [wanted]


def test_two_candidates_are_both_named(tmp_path):
    picture(tmp_path / "dive1/a.jpg")
    picture(tmp_path / "dive2/a.jpg")
    with pytest.raises(InputError, match=r"dive1.a\.jpg or .*dive2.a\.jpg"):
        read_labels(table(tmp_path / "x.csv", [("D:\\a.jpg", *BOX)]))


def test_a_namesake_does_not_stand_in_for_a_missing_picture(tmp_path):
    picture(tmp_path / "dive1/b.jpg")
    picture(tmp_path / "dive2/a.jpg")
    assert kinds(table(tmp_path / "x.csv", [("dive1/a.jpg", *BOX)])) == ["missing-picture"]
    rows = [("old1/a.jpg", *BOX), ("old2/a.jpg", *BOX)]
    assert kinds(table(tmp_path / "x.csv", rows)) == ["repeated-picture"]


def test_images_folder_wins_over_pictures_by_the_labels(tmp_path):
    beside, wanted = picture(tmp_path / "set/a.jpg"), picture(tmp_path / "other/a.jpg")
    source = table(tmp_path / "set/x.csv", [(beside, *BOX)])
    assert paths(source, images=wanted.parent) == [wanted]


def test_voc_files_of_one_name_find_their_own_pictures(tmp_path):
    wanted = [picture(tmp_path / "JPEGImages" / dive / "a.jpg") for dive in ("d1", "d2")]
    for dive in ("d1", "d2"):
        write(tmp_path / "Annotations" / dive / "a.xml", files.voc("a.jpg", [("", *BOX)]))
    assert paths(tmp_path) == paths(tmp_path / "Annotations") == wanted


@pytest.mark.parametrize("layout", ["yolo", "yolo by yaml", "coco", "cvat coco", "species"])
def test_roles_take_their_split(tmp_path, layout):
    made = []
    for split in ("reef", "wreck") if layout == "yolo by yaml" else ("train", "valid"):
        if layout.startswith("yolo"):
            made.append(picture(tmp_path / "images" / split / "a.jpg"))
            write(tmp_path / "labels" / split / "a.txt", "0 0.5 0.5 0.1 0.1")
            write(tmp_path / "data.yaml", "names: [cod]\ntrain: C:/x/images/reef\nval: wreck/")
        elif layout == "coco":
            made.append(picture(tmp_path / split / "a.jpg"))
            write(tmp_path / split / "_annotations.coco.json", files.coco([("a.jpg", *BOX)]))
        elif layout == "cvat coco":
            made.append(picture(tmp_path / "images" / split / "a.jpg"))
            write(tmp_path / f"annotations/instances_{split}.json", files.coco([("a.jpg", *BOX)]))
        else:
            made.append(picture(tmp_path / split / "cod/a.jpg"))
    assert paths(tmp_path) == made
    assert paths(tmp_path, role="supports") == made[:1]
    assert paths(tmp_path, role="test") == made[1:]


def test_species_folders(tmp_path):
    picture(tmp_path / "cod/dive1/a.PNG", (30, 20))
    picture(tmp_path / "test urchin/a.jpg")
    picture(tmp_path / "overview.jpg")
    (tmp_path / "ling").mkdir()
    for name in (".DS_Store", "cod/._a.jpg", "cod/Thumbs.db", "__MACOSX/cod/a.jpg", "notes.txt"):
        write(tmp_path / name, "x")
    labelled = read_labels(tmp_path)
    assert labelled.species == ("cod", "test urchin", "ling")
    assert boxes_of(labelled) == [
        ("a.PNG", "cod", 0, 0, 30, 20),
        ("a.jpg", "test urchin", 0, 0, 200, 100),
    ]
    assert kinds(tmp_path) == ["passed-over"]


@pytest.mark.parametrize("pictures", ["images", "dive1"])
def test_unknown_labels_do_not_turn_folders_into_species(tmp_path, pictures):
    picture(tmp_path / pictures / "a.jpg")
    write(tmp_path / "export.json", [{"id": 1, "annotations": []}])
    with pytest.raises(InputError, match=r"export\.json: is neither COCO"):
        read_labels(tmp_path)


def test_rival_label_files_are_named(tmp_path):
    files.write_scene(tmp_path, "coco")
    write(tmp_path / "older.json", files.coco())
    with pytest.raises(InputError, match=r"older\.json and .*result\.json"):
        read_labels(tmp_path)
    files.write_scene(tmp_path, "voc")
    with pytest.raises(InputError, match="several formats"):
        read_labels(tmp_path)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("tool_rotates", [True, False])
def test_boxes_and_pixels_turn_together(tmp_path, orientation, tool_rotates):
    stored = np.zeros((100, 200, 3), np.uint8)
    stored[20:60, 10:70] = 255
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(stored).save(tmp_path / "a.png", exif=exif)
    picture(tmp_path / "sideways.jpg", orientation=6)
    upright = read_picture(tmp_path / "a.png")
    ys, xs = np.nonzero(upright[..., 0])
    animal = [int(value) for value in (xs.min(), ys.min(), xs.max() + 1, ys.max() + 1)]

    drawn = animal if tool_rotates else (10, 20, 70, 60)
    content = files.coco([("a.png", "cod", *drawn), ("sideways.jpg", *BOX)])
    if tool_rotates:
        content["images"][0] |= {"width": upright.shape[1], "height": upright.shape[0]}
        content["images"][1] |= {"width": 100, "height": 200}
    first = read_labels(write(tmp_path / "x.json", content)).pictures[0]
    assert first.boxes_xyxy.tolist() == [animal]
    assert (first.height, first.width) == upright.shape[:2]
    assert kinds(tmp_path) == []


def test_a_rotation_that_the_labels_leave_open_is_reported(tmp_path, caplog):
    picture(tmp_path / "a.jpg", orientation=6)
    assert files.read_boxes(table(tmp_path / "x.csv", [("a.jpg", *BOX)])) == [("a.jpg", *BOX)]
    assert "EXIF rotation" in caplog.text
