import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets. Unset, the test skips; set but absent, it fails."""
    if "MMFS_MARINE_DATA" not in os.environ:
        pytest.skip("MMFS_MARINE_DATA is not set")
    folder = Path(os.environ["MMFS_MARINE_DATA"])
    assert folder.is_dir(), f"MMFS_MARINE_DATA names {folder}, which is missing"
    return folder


@pytest.fixture(scope="session", autouse=True)
def feature_cache(tmp_path_factory):
    """The real backbone sees each picture once in a test run."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MMFS_MARINE_CACHE", str(folder / "features"))
        yield
