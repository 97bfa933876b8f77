"""Files saved again, damaged, or over a limit."""

import contextlib
import os
import re
import unicodedata

import label_files as files
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from label_files import SCENE, read_boxes, write

from mmfs_marine.io import limits
from mmfs_marine.io.labels import read_labels
from mmfs_marine.structures import InputError

FOR_ALL = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "empty rows": lambda text: text.replace("\n", "\n\n"),
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text),
    "no-break space": lambda text: text.replace("sea urchin", "sea\xa0urchin"),
}
FOR_TABLES = {
    "decimal commas": lambda text: re.sub(r"(\d)\.(\d)", r"\1,\2", text.replace(",", ";")),
    "quoted decimal commas": lambda text: re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', text),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", ", "),
    "title": lambda text: "Reef survey, 2024,,,,\n,,,,,\n" + text,
    "padded rows": lambda text: text.replace("\n", ",,\n,,,,,,\n"),
    "capitals": lambda text: re.sub(r"\A(file|Image).*", lambda m: m[0].upper(), text),
    "two exports joined": lambda text: re.sub(r"\A((?:file|Image).*\n)(.*\n)", r"\1\2\1", text),
}
CHANGES = FOR_ALL | FOR_TABLES


@pytest.mark.parametrize(
    ("form", "change"),
    [(f, c) for f in files.WRITERS for c in (CHANGES if f in files.TABLES else FOR_ALL)],
)
def test_saved_again_gives_the_same(tmp_path, form, change):
    for path in files.write_scene(tmp_path, form):
        text = CHANGES[change](path.read_text(encoding="utf-8"))
        path.unlink()
        write(path.with_suffix(path.suffix.upper()), text)
    assert read_boxes(tmp_path) == SCENE


@pytest.mark.parametrize("form", files.WRITERS)
def test_another_encoding_is_named(tmp_path, form):
    for path in files.write_scene(tmp_path, form):
        path.write_bytes(path.read_text(encoding="utf-8").encode("cp1252"))
    with pytest.raises(InputError, match="UTF-8"):
        read_labels(tmp_path)


_TOKENS = 'nan 1e999 -1 0 null [] {} "" " , ; : \0 < > & - . ../ 1e308 99999999999999999999'
_EDITS = st.tuples(
    st.floats(0, 1),
    st.integers(0, 12),
    st.sampled_from([b"", b"\n", b" ", *_TOKENS.encode().split(b" ")]) | st.binary(max_size=3),
)


@pytest.mark.parametrize("form", files.WRITERS)
def test_damage_gives_sound_boxes_or_a_message(tmp_path, form):
    clean = {path: path.read_bytes() for path in files.write_scene(tmp_path, form)}

    @settings(max_examples=int(os.environ.get("MMFS_MARINE_EXAMPLES", 60)))
    @given(st.sampled_from(list(clean)), st.lists(_EDITS, min_size=1, max_size=3))
    def check(path, edits):
        data = clean[path]
        for place, length, insert in edits:
            at = int(place * len(data))
            data = data[:at] + insert + data[at + length :]
        for other, content in (clean | {path: data}).items():
            other.write_bytes(content)
        with contextlib.suppress(InputError):
            labelled = read_labels(tmp_path)
            for picture in labelled.pictures:
                starts, ends = picture.boxes_xyxy[:, :2], picture.boxes_xyxy[:, 2:]
                assert np.all((starts >= 0) & (starts < ends) & (ends <= (200, 100)))
                assert set(picture.labels) <= set(range(len(labelled.species)))

    check()


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("x.xml", '<!DOCTYPE a [<!ENTITY b "cod">]><annotation>&b;</annotation>', "entities"),
        ("x.xml", "<a>" * 100 + "</a>" * 100, "nests deeper"),
        ("x.json", '{"info":' + "[" * 5_000_000, "nests deeper"),
        ("data.yaml", "names: " + "[" * 100, "nests deeper"),
        ("data.yaml", "a: &a [x, y]\nnames: [*a, *a]", "list of species"),
        ("data.yaml", "names: [cod]\nnc: 2", "`nc` disagrees"),
        ("x.xml", '<annotations><track id="0"/></annotations>', "CVAT for images"),
        ("x.csv", "", "is empty"),
        ("x.zip", "PK", "Unpack"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(tmp_path, name, text, cause):
    write(tmp_path / "a.txt", "0 0.5 0.5 0.1 0.1")
    with pytest.raises(InputError, match=cause):
        read_labels(write(tmp_path / name, text))


def test_yaml_tags_run_nothing(tmp_path):
    files.write_scene(tmp_path, "yolo")
    with (tmp_path / "data.yaml").open("a") as file:
        file.write(f"download: !!python/object/apply:os.mkdir ['{tmp_path}/ran']\n")
    assert read_boxes(tmp_path) == SCENE
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["x.json", "x.xml", "x.csv"])
def test_a_file_over_the_limit_is_not_read(tmp_path, name):
    with (tmp_path / name).open("wb") as sparse:
        sparse.truncate(limits.MAX_LABEL_BYTES + 1)
    with pytest.raises(InputError, match="over the limit"):
        read_labels(tmp_path / name)
