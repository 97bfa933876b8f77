"""Pascal VOC XML: one file a picture."""

from pathlib import Path
from xml.etree.ElementTree import Element

from mmfs_marine.io.labels.draft import Draft, Entry, stated_size
from mmfs_marine.io.labels.text import flag, number


def read(root: Element, path: Path, draft: Draft) -> None:
    """Add a VOC file to the draft. Corners are kept as written: most tools count from 0."""
    width, height = (
        number(root.findtext(f"size/{side}", "").strip() or "0", f"{path}, <{side}>")
        for side in ("width", "height")
    )
    namesake = str(path.with_suffix(""))
    name = root.findtext("filename", "").strip() or namesake
    owner = draft.add_picture(Entry(name, path, stated_size(width, height), alias=namesake))
    for count, animal in enumerate(root.iterfind("object"), 1):
        where = f"{path}, object {count}"
        xyxy = [
            number(animal.findtext(f"bndbox/{corner}"), f"{where}, <{corner}>")
            for corner in ("xmin", "ymin", "xmax", "ymax")
        ]
        label = draft.add_species(animal.findtext("name", ""), where)
        difficult = flag(animal.findtext("difficult"), f"{where}, <difficult>")
        draft.add_box(owner, label, xyxy, difficult)
