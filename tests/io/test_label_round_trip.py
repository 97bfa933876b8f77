"""What the exports write, the readers give back."""

import label_files as files
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmfs_marine.io import exports
from mmfs_marine.io.labels import read_labels

PICTURES = ["a.jpg", "dive 1/a.jpg", "dive 1/é, 魚.v2.png", "-b.jpg"]
NAMES = ["cod", "Mérou", "海胆", 'ray, "spotted"', "no", "007", "=1+1", "a: b", "# 4", "sp.;2"]


@st.composite
def surveys(draw):
    species = draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=4, unique=True))

    def span(limit):
        ends = st.lists(st.integers(0, limit * 10), min_size=2, max_size=2, unique=True)
        return sorted(end / 10 for end in draw(ends))

    def box(track):
        (x1, x2), (y1, y2) = span(files.WIDTH), span(files.HEIGHT)
        return exports.ExportedBox(draw(st.sampled_from(species)), 0.5, (x1, y1, x2, y2), track)

    # A table that holds nothing but boxes within two pixels of the origin reads as fractions.
    anchor = exports.ExportedBox(species[0], 1.0, (5, 5, 50, 50), 0)
    pictures = [exports.ExportedPicture(PICTURES[0], files.WIDTH, files.HEIGHT, [anchor])]
    for name in PICTURES[1:]:
        boxes = [box(track) for track in range(draw(st.integers(0, 3)))]
        pictures.append(exports.ExportedPicture(name, files.WIDTH, files.HEIGHT, boxes))
    return species, pictures


@pytest.mark.parametrize("form", ["coco", "viame", "yolo"])
def test_round_trip(tmp_path, form):
    for name in PICTURES:
        files.picture(tmp_path / "images" / name)

    @given(surveys())
    def check(survey):
        species, pictures = survey
        if form == "coco":
            exports.write_coco(tmp_path / "x.json", species, pictures, "")
        elif form == "viame":
            exports.write_viame(tmp_path / "x.csv", pictures)
        else:
            exports.write_yolo(tmp_path, species, pictures)
        labelled = read_labels(tmp_path)
        if form == "viame":  # It lists neither species nor pictures without boxes.
            pictures = [picture for picture in pictures if picture.boxes]
        else:
            assert labelled.species == tuple(species)
        read = {picture.path: picture for picture in labelled.pictures}
        assert len(read) == len(pictures)
        for written in pictures:
            back = read[tmp_path / "images" / written.name]
            assert [labelled.species[i] for i in back.labels] == [b.species for b in written.boxes]
            expected = np.reshape([box.xyxy for box in written.boxes], (-1, 4))
            np.testing.assert_allclose(back.boxes_xyxy, expected, atol=0.01)

    check()
