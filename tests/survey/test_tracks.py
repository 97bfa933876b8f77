from hypothesis import given
from hypothesis import strategies as st

from mmfs_marine.survey.tracks import Sample, make_tracks

SPECIES = ("ray", "eel", "cod")


def row(x, y=0, label=0, score=0.8):
    return [label, score, x, y, x + 40, y + 20]


def track(frames, fps=2):
    samples = [Sample(number, number / fps, rows) for number, rows in enumerate(frames)]
    return make_tracks(samples, SPECIES, fps)


def test_crossing_animals_keep_their_tracks():
    tracks = track([[row(25 * n), row(260 - 25 * n, 4)] for n in range(11)])
    assert [[box.y1 for box in one.boxes] for one in tracks] == [[0] * 11, [4] * 11]


def test_an_animal_may_move_its_own_length_between_samples():
    assert len(track([[row(40 * n)] for n in range(10)])) == 1


def test_a_short_hiding_keeps_the_track_and_a_long_one_does_not():
    seen = [[row(100)]] * 3
    assert len(track(seen + [[]] * 2 + seen)) == 1
    assert len(track(seen + [[]] * 8 + seen)) == 2


def test_tracks_hold_at_a_low_rate():
    assert len(track([[row(100)]] * 4, fps=0.1)) == 1


def test_a_track_outvotes_its_odd_detections():
    (one,) = track([[row(100, label=label)] for label in (1, 0, 0, 0, 2, 2, 0, 0)])
    assert (one.species, one.agreement) == ("ray", 5 / 8)


def test_a_track_that_jumps_to_another_species_is_cut():
    tracks = track([[row(100, label=label)] for label in (0, 0, 0, 0, 0, 1, 1, 1)])
    assert [(one.species, len(one.boxes)) for one in tracks] == [("ray", 5), ("eel", 3)]


rows = st.builds(row, st.integers(0, 200), st.integers(0, 60), st.integers(0, 2), st.floats(0, 1))


@given(st.lists(st.lists(rows, max_size=4), max_size=10))
def test_every_detection_is_in_one_track_and_no_track_has_two_in_a_frame(frames):
    tracks = track(frames)
    given_boxes = [(number, *values[1:]) for number, rows in enumerate(frames) for values in rows]
    assert sorted(box for one in tracks for box in one.boxes) == sorted(given_boxes)
    assert all(len({box.frame for box in one.boxes}) == len(one.boxes) for one in tracks)
    assert len({one.id for one in tracks}) == len(tracks)
