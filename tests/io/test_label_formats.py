"""What is particular to each format."""

import label_files as files
import pytest
from label_files import SCENE, boxes_of, kinds, picture, read_boxes, table, write

from mmfs_marine.io.labels import read_labels
from mmfs_marine.structures import InputError


@pytest.fixture
def folder(tmp_path):
    picture(tmp_path / "a.jpg")
    picture(tmp_path / "b.jpg")
    return tmp_path


@pytest.mark.parametrize("form", files.WRITERS)
def test_every_format_gives_the_scene(tmp_path, form):
    files.write_scene(tmp_path, form)
    assert read_boxes(tmp_path) == SCENE
    assert kinds(tmp_path) == []


def test_coco_species_go_by_id_and_only_the_parent_is_dropped(folder):
    content = files.coco()
    content["categories"] = [
        {"id": 0, "name": "reef", "supercategory": "none"},
        *({**category, "supercategory": "reef"} for category in reversed(content["categories"])),
        {"id": 90, "name": "ling", "supercategory": "reef"},
    ]
    content["images"].append({"id": "x", "file_name": "empty.jpg"})
    picture(folder / "empty.jpg")
    labelled = read_labels(write(folder / "x.json", content))
    assert labelled.species == ("cod", "Mérou", "sea urchin", "ling")
    assert boxes_of(labelled) == SCENE
    assert labelled.pictures[2].boxes_xyxy.shape == (0, 4)


def test_coco_parent_may_share_its_only_species_name(folder):
    content = files.coco(SCENE[2:])
    content["categories"] = [
        {"id": 0, "name": "cod", "supercategory": "none"},
        {"id": 1, "name": "cod", "supercategory": "cod"},
    ]
    assert read_labels(write(folder / "x.json", content)).species == ("cod",)
    assert kinds(folder) == []


@pytest.mark.parametrize(("yes", "no"), [(1, 0), (True, False), (1.0, 0.0), ("1", "0")])
def test_coco_crowds_and_polygons(folder, yes, no):
    content = files.coco()
    content["annotations"][0] |= {"iscrowd": yes, "segmentation": {"counts": "x", "size": [1, 1]}}
    content["annotations"][1] |= {"iscrowd": no, "image_id": "0"}
    content["annotations"][2] |= {"bbox": [], "segmentation": [[0, 0, 3, 1, 1, 2]]}
    labelled = read_labels(write(folder / "x.json", content))
    assert (boxes_of(labelled, ignored=True), boxes_of(labelled)) == (SCENE[:1], SCENE[1:])


@pytest.mark.parametrize(
    ("section", "change", "cause"),
    [
        ("annotations", {"category_id": 9}, "category_id 9"),
        ("annotations", {"image_id": 9}, "image_id 9"),
        ("annotations", {"bbox": [1, 2, 3]}, "four numbers"),
        ("annotations", {"bbox": [1, 2, None, 4]}, r"annotations\[0\].bbox"),
        ("annotations", {"bbox": [1, 2, "nan", 4]}, "negative width"),
        ("images", {"id": 1}, "2 pictures have the id 1"),
        ("images", {"width": 400}, "400 x 100, but it is 200 x 100"),
        ("categories", {"id": 2}, "2 categories have the id 2"),
        ("categories", {"name": "\x1b[2J"}, "control character"),
    ],
)
def test_coco_faults_are_named(folder, section, change, cause):
    content = files.coco()
    content[section][0] |= change
    with pytest.raises(InputError, match=f"x.json.*{cause}"):
        read_labels(write(folder / "x.json", content))


def test_fractions_in_a_pixel_format_are_refused(folder):
    write(folder / "x.json", files.coco([("a.jpg", "cod", 0.1, 0.2, 0.5, 0.6)]))
    assert kinds(folder) == ["wrong-unit"]


def test_voc_difficult_is_ignored_and_parts_are_not_animals(folder):
    part = "<part><name>fin</name><bndbox><xmin>1</xmin></bndbox></part><difficult>1</difficult>"
    labelled = read_labels(write(folder / "a.xml", files.voc("renamed.png", SCENE[:1], part)))
    assert (boxes_of(labelled, ignored=True), boxes_of(labelled)) == (SCENE[:1], [])


@pytest.mark.parametrize(
    ("shape", "box"),
    [
        ('box xtl="30" ytl="40" xbr="70" ybr="60" rotation="90"', (40, 30, 60, 70)),
        ('polygon points="5,9;20,3;11,30"', (5, 3, 20, 30)),
        ('ellipse cx="50" cy="50" rx="20" ry="10" rotation="45"', (34.19, 34.19, 65.81, 65.81)),
        ('mask rle="0, 12" left="3" top="4" width="4" height="3"', (3, 4, 7, 7)),
    ],
)
def test_cvat_shapes(folder, shape, box):
    write(folder / "x.xml", files.cvat({"a.jpg": f'<{shape} label="cod"/><points label="cod"/>'}))
    assert read_boxes(folder) == [("a.jpg", "cod", *box)]
    assert kinds(folder) == ["shape-left-out"]


def test_cvat_crowd_attribute(folder):
    box = '<box label="cod" xtl="0" ytl="0" xbr="3" ybr="2"><attribute name="iscrowd">true'
    write(folder / "x.xml", files.cvat({"b.jpg": f"{box}</attribute></box>"}))
    assert boxes_of(read_labels(folder), ignored=True) == SCENE[2:]


def test_labelme_groups_circles_and_flags(folder):
    shapes = [
        {"label": "cod", "points": [[1, 2], [9, 3], [5, 8]], "group_id": 0},
        {"label": "cod", "points": [[20, 2], [30, 3], [25, 12]], "group_id": 0},
        {"label": "urchin", "points": [[50, 50], [53, 54]], "shape_type": "circle"},
        {"label": "cod", "points": [[1, 1]], "shape_type": "point"},
        {"label": "cod", "points": [[1, 1], [4, 4]], "flags": {"difficult": True}},
    ]
    labelled = read_labels(write(folder / "json/x.json", files.labelme("..\\a.jpg", shapes)))
    assert boxes_of(labelled) == [
        ("a.jpg", "cod", 1, 2, 30, 12),
        ("a.jpg", "urchin", 45, 45, 55, 55),
    ]
    assert boxes_of(labelled, ignored=True) == [("a.jpg", "cod", 1, 1, 4, 4)]


def test_yolo_polygons_backgrounds_and_names_that_stay_text(folder):
    write(folder / "data.yaml", "names: {2: 007, 0: no, 1: 1.50}")
    write(folder / "a.txt", "2 0.1 0.2 0.5 0.1 0.3 0.9\n\n0 0.5 0.5 0.1 0.2 0.87\n")
    write(folder / "README.txt", "Dive 3")
    labelled = read_labels(folder / "data.yaml")
    assert labelled.species == ("no", "1.50", "007")
    assert boxes_of(labelled) == [
        ("a.jpg", "007", 20, 10, 100, 90),
        ("a.jpg", "no", 90, 40, 110, 60),
    ]
    assert [p.path.name for p in labelled.pictures] == ["a.jpg", "b.jpg"]
    assert kinds(folder) == ["no-label-file"]


@pytest.mark.parametrize(
    ("names", "line", "cause"),
    [
        ("cod", "1 0.5 0.5 0.1 0.1", "line 1: class 1 is not among"),
        ("cod", "0 50 50 10 10", "look like pixels"),
        ("cod", "0 0.5 0.5 0.1 0.1 0.5 0.5 2", "has 8 values"),
        ("cod\n\nling", "1 0.5 0.5 0.1 0.1", "empty line"),
        (None, "0 0.5 0.5 0.1 0.1", "nothing names their species"),
    ],
)
def test_yolo_faults_are_named(tmp_path, names, line, cause):
    folder = picture(tmp_path / "x/y/a.jpg").parent
    write(folder / "a.txt", line)
    if names:
        write(folder / "classes.txt", names)
    with pytest.raises(InputError, match=cause):
        read_labels(folder)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("filename,width,height,class,xmin,ymin,xmax,ymax", "a.jpg,200,100,NA,20,10,60,50"),
        ("Image,Label,Left (px),Top (px),Right,Bottom,Width,Height", "a.jpg,NA,20,10,60,50,40,40"),
        ("file,species,x,y,w,h", "a.jpg,NA,20,10,40,40"),
        ("file,species,bbox_x,bbox_y,bbox_width,bbox_height", "a.jpg,NA,20,10,40,40"),
        ("file,species,x_center,y_center,width,height", "a.jpg,NA,0.2,0.3,0.2,0.4"),
        ("file,species,x1,y1,x2,y2", "a.jpg,NA,20.000,10.000,60.000,50.000"),
        (None, "gs://x/a.jpg,NA,0.1,0.1,0.3,0.1,0.3,0.5,0.1,0.5"),
        (None, "7,a.jpg,0,20,10,60,50,1,0,cod,0.2,NA,0.8,(poly) 1 2 3 4 5 6,(atr) sex male"),
    ],
)
def test_table_layouts(folder, header, row):
    assert read_boxes(table(folder / "x.csv", [[row]], header)) == [("a.jpg", "NA", 20, 10, 60, 50)]


def test_table_rows_for_empty_pictures_and_crowds(folder):
    rows = [(*SCENE[0], "TRUE"), ("b.jpg", "", "", "", "", "", "")]
    labelled = read_labels(table(folder / "x.csv", rows, "file,species,x1,y1,x2,y2,iscrowd"))
    assert boxes_of(labelled, ignored=True) == SCENE[:1]
    assert [len(p.labels) for p in labelled.pictures] == [0, 0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,species,x1,y1,x2,y2\na.jpg,cod,1,5,2,5,30,40", "line 2: has 8 cells"),
        ("file;species;x1;y1;x2;y2\na.jpg;cod;1;2;1.100;40", "thousands separator"),
        ("file,species,x1,y1,x2,y2\na.jpg,cod,1,2,30,40\n,cod,1,2,30,40", "line 3: names no pic"),
        ("file,species,x1,y1,x2,y2\na.jpg,cod,1,2,30,40\nb.jpg,cod,.1,.2,.3,.4", "one unit"),
        ("file,species,x,y,w,h\na.jpg,cod,.5,.5,.1,.1", "centre or its top left"),
        ("file,species,x1,y1,x2,y2,x2\na.jpg,cod,1,2,30,40,50", "two columns"),
        ("file,x1,y1,x2,y2\na.jpg,1,2,30,40", "no column names the species"),
        ("a,b,c,d,e,f,g,h,i\n0,a.jpg,0,1,2,30,40,1,-1", "no header row"),
        ("0,00:00:01.200,6,1,2,30,40,1,-1,cod,1", "frame of a video"),
        ("0,a.jpg,0,1,n/a,30,40,1,-1,cod,1", "line 1: expected a number, found 'n/a'"),
    ],
)
def test_doubtful_tables_are_refused(folder, text, cause):
    with pytest.raises(InputError, match=cause):
        read_labels(write(folder / "x.csv", text))
