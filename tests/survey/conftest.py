import shutil

import pytest
from survey.blobs import BLUE, GREEN, RED, detect, dive, save_picture, save_video


@pytest.fixture(scope="session")
def footage(tmp_path_factory):
    """One video and three stills, two of them with the same name."""
    folder = tmp_path_factory.mktemp("footage")
    save_video(folder / "dive.mp4", dive())
    save_picture(folder / "north/a.png", (RED, 10, 10), (RED, 60, 30, 220), (BLUE, 100, 60, 160))
    save_picture(folder / "south/a.png", (GREEN, 30, 20, 250), (BLUE, 90, 50, 120))
    save_picture(folder / "water.jpg")
    return folder


@pytest.fixture(scope="session")
def finished(footage, tmp_path_factory):
    """The results of `footage`, not to be changed."""
    folder = tmp_path_factory.mktemp("finished")
    detect(footage, folder)
    return folder


@pytest.fixture
def results(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "results")
