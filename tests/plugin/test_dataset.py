"""The marine dataset class and its episodes, with the faults of MMFewShot's own."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reef import SPECIES, SUPPORTS, SURVEY, rows_of, write_table

from mmfs_marine.plugin.dataset import MarineDataset
from mmfs_marine.plugin.episodes import MarineEpisodes
from mmfs_marine.structures import InputError


def named_boxes(dataset):
    return sorted(
        (picture.path.name, dataset.CLASSES[label], *box)
        for picture in dataset.labelled.pictures
        for box, label in zip(picture.boxes_xyxy.tolist(), picture.labels, strict=True)
    )


def episodes(dataset=(), **options):
    return MarineEpisodes({"type": "MarineDataset", "source": SUPPORTS, **dict(dataset)}, **options)


def test_species_come_from_the_data():
    dataset = MarineDataset(SUPPORTS)
    assert tuple(dataset.CLASSES) == SPECIES
    assert named_boxes(dataset) == sorted(rows_of(SUPPORTS))


def test_classes_in_another_order_keep_their_names():
    assert named_boxes(MarineDataset(SUPPORTS, classes=SPECIES[::-1])) == sorted(rows_of(SUPPORTS))


def test_a_misspelt_class_is_named():
    with pytest.raises(InputError, match=r"no species 'urchn'\. Did you mean 'urchin'"):
        MarineDataset(SUPPORTS, classes=["urchn"])


@pytest.mark.parametrize(
    ("split", "expected"),
    [("base", SPECIES[1:]), ("novel", SPECIES[:1]), ("all", SPECIES[1:] + SPECIES[:1])],
)
def test_splits(split, expected):
    dataset = MarineDataset(SUPPORTS, novel_classes=SPECIES[:1], split=split)
    assert tuple(dataset.CLASSES) == expected
    assert named_boxes(dataset) == sorted(row for row in rows_of(SUPPORTS) if row[1] in expected)


@given(st.integers(1, 3), st.integers(0, 99))
def test_draws_are_seeded_and_nested_and_ignore_the_rest(shots, seed):
    few, again, more = (MarineDataset(SUPPORTS, shots=k, seed=seed) for k in (shots, shots, 4))
    assert sorted(row[1] for row in named_boxes(few)) == sorted(SPECIES * shots)
    assert named_boxes(few) == named_boxes(again)
    assert set(named_boxes(few)) < set(named_boxes(more))
    for picture in few.labelled.pictures:
        there = sum(row[0] == picture.path.name for row in rows_of(SUPPORTS))
        assert len(picture.labels) + len(picture.ignored_xyxy) == there


def test_a_small_box_does_not_drop_its_picture(tmp_path):
    rows = [*rows_of(SUPPORTS), ("supports_0.jpg", "urchin", 0, 0, 5, 5)]
    dataset = MarineDataset(write_table(tmp_path / "a.csv", rows), SUPPORTS, min_bbox_area=100)
    assert named_boxes(dataset) == sorted(rows[:-1])
    assert dataset.get_ann_info(0)["bboxes_ignore"].tolist() == [[0, 0, 5, 5]]


def test_a_species_without_supports_is_named(tmp_path):
    for name in ("eel", "ray"):
        (tmp_path / name).mkdir()
    (tmp_path / "ray/a.jpg").write_bytes((SUPPORTS / "supports_0.jpg").read_bytes())
    with pytest.raises(InputError, match="no support for eel"):
        episodes({"source": tmp_path})


def test_crowded_and_empty_frames_are_queries(tmp_path):
    rows = [row for row in rows_of(SUPPORTS) if row[0] != "supports_3.jpg"]
    table = write_table(tmp_path / "a.csv", [*rows, ("supports_3.jpg",)])
    wrapper = episodes({"source": table, "images": SUPPORTS})
    queries = [wrapper.episode(index).query for index in range(4)]
    assert [len(set(query.labels)) for query in queries] == [3, 3, 3, 0]


@given(st.integers(0, 10_000), st.integers(1, 4), st.sampled_from([None, 1, 3, (1, 9)]))
def test_episodes_are_seeded_and_take_supports_from_other_pictures(index, ways, shots):
    wrapper = episodes(ways=ways, shots=shots, seed=7)
    episode, again = wrapper.episode(index), wrapper.episode(index)
    assert episode.species == again.species
    assert len(set(episode.species)) == min(ways, 3)
    rows = rows_of(SUPPORTS)
    for label, drawn, redrawn in zip(episode.species, episode.shots, again.shots, strict=True):
        assert drawn.tolist() == redrawn.tolist()
        assert {rows[i][1] for i in drawn} == {SPECIES[label]}
        assert episode.query.path.name not in {rows[i][0] for i in drawn}
        assert not isinstance(shots, int) or len(drawn) == shots


def test_an_only_box_supports_itself():
    episode = episodes({"classes": ["urchin"], "shots": 1}).episode(0)
    assert (episode.species, episode.shots[0].tolist()) == ([0], [0])


def test_evaluation_scores_the_truth_fully_and_a_lost_species_not():
    dataset = MarineDataset(SURVEY, test_mode=True)
    results = [
        [np.pad(p.boxes_xyxy[p.labels == s], ((0, 0), (0, 1)), constant_values=1) for s in range(3)]
        for p in dataset.labelled.pictures
    ]
    assert dataset.evaluate(results)["bbox_mAP"] == 1
    figures = dataset.evaluate([[a, b, c[:0]] for a, b, c in results])
    assert (figures["bbox_mAP"], figures["AP sea cucumber"]) == (0.6667, 0)
