import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace

import pytest
from playwright.sync_api import expect, sync_playwright
from survey.blobs import RED, BlobDetector, detect, maxn, save_picture, table

from mmfs_marine.survey.results import Results
from mmfs_marine.survey.server import serve_review

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        (pytest.fail if "CI" in os.environ else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser):
    """A page that must raise no error and load nothing from another machine."""
    page, faults, urls = browser.new_page(viewport={"width": 1280, "height": 720}), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: urls.append(request.url))
    yield page
    page.close()
    assert not faults
    assert all(url.startswith(("http://127.0.0.1:", "file:", "data:")) for url in urls)


@contextmanager
def review_command(folder, stop):
    code = (
        # Where the tests run as a background job, they would pass on a deafness to Ctrl-C.
        "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from mmfs_marine.cli.main import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", code, "review", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http\S+", server.stdout.readline())[0]
        finally:
            server.send_signal(stop)
            server.communicate(timeout=30)
    assert server.returncode == (-stop if stop == signal.SIGKILL else 0)


def decided(page, text):
    expect(page.locator("#decided")).to_have_text(f"{text} decided")


def name_it(page, species):
    page.locator("#name").fill(species)
    page.keyboard.press("Enter")


def test_a_review_changes_the_counts_and_survives_a_restart(page, results, finished):
    with review_command(results, signal.SIGKILL) as address:
        page.goto(address)
        expect(page.locator("#where")).to_have_text("north/a.png")
        for key in "x3yx":  # The still's blue; the video's green, renamed; a red; another red.
            page.keyboard.press(key)
        decided(page, "4 of 7")
        page.keyboard.press("u")
        decided(page, "3 of 7")
        page.keyboard.press("r")
        name_it(page, "eel")
        decided(page, "4 of 7")

        page.select_option("#show", "files")
        page.locator(".tile", has_text="water.jpg").click()
        expect(page.locator("#where")).to_have_text("water.jpg")
        picture = page.locator("#frame image").bounding_box()
        for share, button in ((0.25, page.mouse.down), (0.5, page.mouse.up)):
            x, y = picture["x"] + share * picture["width"], picture["y"] + share * picture["height"]
            page.mouse.move(x, y)
            button()
        name_it(page, "red")
        expect(page.locator("#counts")).to_contain_text("red 1")

    expected = maxn(finished) | {
        ("north/a.png", "blue"): 0,
        ("dive.mp4", "green"): 0,
        ("dive.mp4", "blue"): 1,
        ("north/a.png", "red"): 1,
        ("north/a.png", "eel"): 1,
        ("water.jpg", "red"): 1,
    }
    assert maxn(results) == expected
    page.keyboard.press("u")
    expect(page.locator("#error")).to_contain_text("Not saved")

    with review_command(results, signal.SIGINT) as address:
        page.goto(address)
        decided(page, "5 of 8")
        expect(page.locator(".tile.rejected")).to_have_count(1)
        page.locator(".tile", has_text="renamed").first.click()
        expect(page.locator("#where")).to_have_text("dive.mp4 · 00:03.0 · frame 30")
        page.keyboard.press(",")
        expect(page.locator("#where")).to_have_text("dive.mp4 · 00:02.5 · frame 25")
    assert maxn(results) == expected
    box = [float(table(results, "reviewed")[-1][side]) for side in ("x1", "y1", "x2", "y2")]
    assert box == pytest.approx([40, 24, 80, 48], abs=1)

    page.goto((results / "report.html").as_uri())
    expect(page.get_by_text("5 of 8 sightings reviewed")).to_be_visible()
    expect(page.locator(".timeline svg")).to_have_count(2)
    expect(page.locator(".crops img")).to_have_count(3)
    assert page.evaluate("[...document.images].every((picture) => picture.naturalWidth)")


def test_names_stay_text(page, tmp_path):
    species, file = '<b id="made">"x</b>', "<i id=made>&amp;.png"
    save_picture(tmp_path / "in" / file, (RED, 10, 10))
    detect(tmp_path / "in", tmp_path / "out", BlobDetector((species, "b", "c")))
    with serve_review(tmp_path / "out") as address:
        for url in (address, address + "report.html"):
            page.goto(url)
            expect(page.locator("body")).to_contain_text(file)
            expect(page.locator("body")).to_contain_text(species)
            expect(page.locator("#made")).to_have_count(0)


def test_only_the_cards_in_view_are_elements(page, results):
    run = Results(results)
    record = run.record("north/a.png")
    crowd = [replace(record.tracks[0], id=f"0.{n}", number=n + 1) for n in range(9996)]
    run.save(replace(record, tracks=crowd))
    with serve_review(results) as address:
        page.goto(address)
        decided(page, "0 of 10000")
        page.keyboard.press("End")
        expect(page.locator("#where")).to_have_text("south/a.png")
        expect(page.locator(".tile.selected")).to_be_in_viewport()
        assert page.locator(".tile").count() < 60
