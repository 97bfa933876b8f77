"""One small scene, written in every label format as its tools write it."""

import json

from PIL import Image

from mmfs_marine.io.labels import inspect_labels, read_labels

WIDTH, HEIGHT = 200, 100
SPECIES = ["sea urchin", "Mérou", "cod"]
SCENE = [
    ("a.jpg", "sea urchin", 10.5, 20, 50, 60.25),
    ("a.jpg", "Mérou", 100, 5, 190, 95),
    ("b.jpg", "cod", 0, 0, 3, 2),
]


def picture(path, size=(WIDTH, HEIGHT), colour="teal", orientation=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif[274] = orientation or 1
    Image.new("RGB", size, colour).save(path, **({"exif": exif} if orientation else {}))
    return path


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = (
        content if isinstance(content, str) else json.dumps(content, indent=1, ensure_ascii=False)
    )
    path.write_bytes(text.encode())
    return path


def table(path, rows, header="file,species,x1,y1,x2,y2"):
    lines = [header] if header else []
    return write(path, "\n".join([*lines, *(",".join(map(str, row)) for row in rows)]) + "\n")


def boxes_of(labelled, ignored=False):
    """Return the boxes in the form of `SCENE`."""
    return [
        (p.path.name, labelled.species[label], *(round(float(value), 2) for value in box))
        for p in labelled.pictures
        for box, label in zip(
            *((p.ignored_xyxy, p.ignored_labels) if ignored else (p.boxes_xyxy, p.labels)),
            strict=True,
        )
    ]


def read_boxes(source, images=None):
    return boxes_of(read_labels(source, images))


def kinds(source, images=None):
    return [problem.kind for problem in inspect_labels(source, images).problems]


def coco(rows=SCENE, size=(WIDTH, HEIGHT)):
    names = list(dict.fromkeys(row[0] for row in rows))
    species = list(dict.fromkeys(row[1] for row in rows))
    return {
        "images": [
            {"id": index, "file_name": name, "width": size[0], "height": size[1]}
            for index, name in enumerate(names)
        ],
        "categories": [{"id": index + 1, "name": name} for index, name in enumerate(species)],
        "annotations": [
            {
                "image_id": names.index(name),
                "category_id": species.index(kind) + 1,
                "bbox": [x1, y1, x2 - x1, y2 - y1],
            }
            for name, kind, x1, y1, x2, y2 in rows
        ],
    }


def voc(name, rows, extra=""):
    objects = "".join(
        f"<object><name>{kind}</name>{extra}<bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin>"
        f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>\n"
        for _, kind, x1, y1, x2, y2 in rows
    )
    size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
    return f"<annotation>\n<filename>{name}</filename>{size}\n{objects}</annotation>\n"


def cvat(shapes_by_name):
    images = "".join(
        f'<image name="{name}" width="{WIDTH}" height="{HEIGHT}">\n{shapes}</image>\n'
        for name, shapes in shapes_by_name.items()
    )
    return f"<annotations>\n{images}</annotations>\n"


def labelme(name, shapes):
    return {"imagePath": name, "imageWidth": WIDTH, "imageHeight": HEIGHT, "shapes": shapes}


def _by_picture():
    return {name: [row for row in SCENE if row[0] == name] for name in ("a.jpg", "b.jpg")}


def _fractions():
    return [(n, k, a / WIDTH, b / HEIGHT, c / WIDTH, d / HEIGHT) for n, k, a, b, c, d in SCENE]


def _write_voc(folder):
    for name, rows in _by_picture().items():
        write(folder / f"{name[0]}.xml", voc(name, rows))


def _write_cvat(folder):
    box = '<box label="{1}" xtl="{2}" ytl="{3}" xbr="{4}" ybr="{5}"/>\n'
    shapes = {n: "".join(box.format(*row) for row in rows) for n, rows in _by_picture().items()}
    write(folder / "annotations.xml", cvat(shapes))


def _write_labelme(folder):
    for name, rows in _by_picture().items():
        shapes = [
            {"label": row[1], "points": [row[4:], row[2:4]], "shape_type": "rectangle"}
            for row in rows
        ]
        write(folder / f"{name[0]}.json", labelme(name, shapes))


def _write_yolo(folder):
    write(folder / "data.yaml", "nc: 3\nnames:\n" + "".join(f"- {name}\n" for name in SPECIES))
    for stem in "ab":
        lines = [
            f"{SPECIES.index(kind)} {(a + c) / 2} {(b + d) / 2} {c - a} {d - b}\n"
            for name, kind, a, b, c, d in _fractions()
            if name[0] == stem
        ]
        write(folder / f"{stem}.txt", "".join(lines))


def _write_open_images(folder):
    rows = [(n[0], "x", k, 1, a, c, b, d, 0) for n, k, a, b, c, d in _fractions()]
    header = "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax,IsGroupOf"
    table(folder / "boxes.csv", rows, header)


def _write_automl(folder):
    rows = [
        ("UNASSIGNED", f"gs://bucket/{n}", k, a, b, "", "", c, d, "", "")
        for n, k, a, b, c, d in _fractions()
    ]
    table(folder / "boxes.csv", rows, None)


def _write_viame(folder):
    rows = [(i, n, i, *box, 1, -1, kind, 1) for i, (n, kind, *box) in enumerate(SCENE)]
    table(folder / "boxes.csv", rows, None)


WRITERS = {
    "coco": lambda folder: write(folder / "result.json", coco()),
    "voc": _write_voc,
    "cvat": _write_cvat,
    "labelme": _write_labelme,
    "yolo": _write_yolo,
    "table": lambda folder: table(folder / "boxes.csv", SCENE),
    "open images": _write_open_images,
    "automl": _write_automl,
    "viame": _write_viame,
}
TABLES = ["table", "open images", "automl", "viame"]


def write_scene(folder, form):
    """Write the scene's pictures and labels, and return the label files."""
    picture(folder / "a.jpg")
    picture(folder / "b.jpg", colour="navy")
    WRITERS[form](folder)
    return sorted(path for path in folder.iterdir() if path.suffix != ".jpg")
