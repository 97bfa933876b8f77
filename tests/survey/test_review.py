import http.client
import json
import shutil
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from survey.blobs import BLUE, BlobDetector, detect, maxn, save_picture, table, tables

from mmfs_marine.io.pictures import read_picture
from mmfs_marine.structures import InputError
from mmfs_marine.survey import is_reviewed, reviewed_supports
from mmfs_marine.survey.review import Review
from mmfs_marine.survey.server import serve_review
from mmfs_marine.survey.tables import publish


def card(review, file, species, place=0):
    """Return the record and track of a file's least certain card of a species."""
    found = [
        c for c in review.cards() if (review.files[c.record].name, c.species) == (file, species)
    ]
    return found[place].record, found[place].track


def test_cards_are_tracks_and_sightings_least_certain_first(results):
    cards = Review(results).cards()
    assert [(c.species, c.frames) for c in cards[:3]] == [("blue", 1), ("green", 2), ("red", 2)]
    assert len(cards) == 7


def test_counts_follow_at_once_and_the_models_results_stay(results, finished):
    review = Review(results)
    review.reject(*card(review, "dive.mp4", "red"))
    assert list(table(results, "counts")[0].values()) == ["dive.mp4", "red", "1", "0", "0.0", "1"]
    key, track = card(review, "north/a.png", "blue")
    review.rename(key, track, " GREEN ")
    review.add(key, 0, [150, -5, 999, 20], "sea  star")
    counts = {species: n for (file, species), n in maxn(results).items() if file == "north/a.png"}
    assert counts == {"red": 2, "green": 1, "blue": 0, "sea star": 1}

    at_once = table(results, "counts")
    publish(results)
    assert table(results, "counts") == at_once
    assert table(results, "detections") == table(finished, "detections")
    added = "north/a.png,,,,sea star,1.0,150.0,0.0,160.0,20.0,added"
    assert added in (results / "reviewed.csv").read_text().splitlines()
    evidence = sorted(path.name for path in (results / "annotated/dive.mp4").iterdir())
    assert evidence == ["000000.jpg", "000030.jpg"]


@settings(max_examples=12)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 99)), min_size=1, max_size=6))
def test_undoing_everything_in_another_sitting_restores_the_counts(finished, steps):
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(finished, Path(scratch, "results"))
        review = Review(folder)
        for action, number in steps:
            chosen = review.cards()[number % len(review.cards())]
            method, *arguments = [
                (review.confirm, chosen.track),
                (review.reject, chosen.track),
                (review.rename, chosen.track, "eel"),
                (review.add, 0, [1, 1, 9, 9], "blue"),
            ][action]
            method(chosen.record, *arguments)
        later = Review(folder)
        assert later.cards() == review.cards()
        for _ in steps:
            later.undo()
        assert tables(folder) == tables(finished)
        with pytest.raises(InputError, match="nothing to undo"):
            later.undo()


def test_decisions_and_a_growing_run_keep_each_other(footage, results, tmp_path):
    review = Review(results)
    review.reject(*card(review, "north/a.png", "blue"))
    detect([footage, save_picture(tmp_path / "new.png", (BLUE, 5, 5))], results)
    assert maxn(results)["north/a.png", "blue"] == 0
    review.reject(*card(review, "north/a.png", "red"))
    assert maxn(results)["new.png", "blue"] == 1


def test_a_torn_last_decision_is_dropped_and_a_spoiled_one_is_named(results):
    review = Review(results)
    review.reject(*card(review, "north/a.png", "blue"))
    with (results / "review.jsonl").open("a") as journal:
        journal.write('{"format": 1, "act')
    review = Review(results)
    review.reject(*card(review, "south/a.png", "green"))
    assert [c.verdict for c in Review(results).cards()].count("rejected") == 2
    with (results / "review.jsonl").open("a") as journal:
        journal.write("?\n")
    with pytest.raises(InputError, match="line 3"):
        Review(results)


def test_a_review_becomes_supports(results, footage):
    assert is_reviewed(results)
    assert not is_reviewed(footage)
    with pytest.raises(InputError, match="no decisions yet"):
        reviewed_supports(results)
    review = Review(results)
    key, track = card(review, "north/a.png", "blue")
    review.reject(key, track)
    review.rename(*card(review, "north/a.png", "red"), "eel")
    review.add(key, 0, [1, 2, 8, 9], "green")
    review.confirm(*card(review, "dive.mp4", "green"))

    supports = reviewed_supports(results)
    assert supports.species == ("red", "green", "blue", "eel")
    frame, still = supports.pictures
    assert still.boxes_xyxy.tolist() == [[60, 30, 76, 42], [1, 2, 8, 9]]
    assert still.labels.tolist() == [3, 1]
    assert (still.ignored_xyxy.tolist(), still.ignored_labels.tolist()) == ([[10, 10, 26, 22]], [0])
    assert still.rejected_xyxy.tolist() == [[100, 60, 116, 72]]
    in_frame = BlobDetector()(read_picture(frame.path))
    assert frame.boxes_xyxy == pytest.approx(in_frame[in_frame.labels == 1].boxes_xyxy, abs=1)


@pytest.fixture
def fetch(results):
    with serve_review(results) as address:
        url = urlsplit(address)

        def request(path, body=None, prefix=url.path, **headers):
            connection = http.client.HTTPConnection(url.hostname, url.port)
            method = "POST" if body else "GET"
            connection.request(method, prefix + path, body and json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, response.read()

        assert url.hostname == "127.0.0.1"
        yield request


def test_server_refuses_other_origins_hosts_and_addresses(fetch, results):
    first = json.loads(fetch("cards")[1])["cards"][0]
    decision = {"action": "reject", "record": first["record"], "track": first["track"]}
    assert fetch("decisions", decision, Origin="http://elsewhere.invalid")[0] == 403
    assert fetch("decisions", decision, Origin="null")[0] == 403
    assert fetch("decisions", decision, Host="elsewhere.invalid")[0] == 400
    assert fetch("decisions", decision, prefix="/")[0] == 404
    assert not (results / "review.jsonl").exists()
    assert fetch("decisions", decision)[0] == 200


def test_server_serves_nothing_outside_the_results(fetch, results):
    key = json.loads(fetch("cards")[1])["files"][0]["record"]
    outside = save_picture(results.parent / "000000.jpg")
    assert fetch(f"frames/{key}/0.jpg")[0] == 200
    (results / "records" / key / "000000.jpg").unlink()
    (results / "records" / key / "000000.jpg").symlink_to(outside)
    paths = ["../000000.jpg", "frames/..%2F../0.jpg", "frames/../0.jpg", "run.json"]
    for path in [*paths, f"frames/{key}/0.jpg", f"tiles/{key}.jpg", f"tiles/{key}/none.jpg"]:
        assert fetch(path)[0] == 404, path


def test_server_explains_bad_decisions(fetch, results):
    key = json.loads(fetch("cards")[1])["files"][0]["record"]
    good = {"action": "add", "record": key, "box": [1, 1, 9, 9], "species": "eel"}
    for change, message in [
        ({"action": "eat"}, b"action"),
        ({"record": "none"}, b"not in these results"),
        ({"action": "reject", "track": "none"}, b"not in these results"),
        ({"frame": 1}, b"not kept"),
        ({"box": [1, 2]}, b"four numbers"),
        ({"box": [500, 1, 600, 9]}, b"no area"),
        ({"species": " "}, b"a name"),
    ]:
        status, body = fetch("decisions", good | change)
        assert (status, message in body) == (400, True), change
    with pytest.raises(InputError, match="being reviewed already"), serve_review(results):
        pass
