"""Install MMFewShot and what it stands on. pip cannot do so unaided."""

import os
import subprocess
import sys
import tempfile
from importlib.metadata import requires
from importlib.util import find_spec
from pathlib import Path

from packaging.requirements import Requirement

from mmfs_marine.structures import InputError

# mmcv comes only as source. Its setup.py reads its version back from `locals()` after an `exec`,
# which finds nothing from Python 3.13 on (PEP 667). This runs first in the processes that build it.
_MEND_LOCALS = """
import builtins, runpy, sys

def mended_locals():
    frame = sys._getframe(1)
    if (frame.f_code.co_name, frame.f_globals["__name__"]) == ("get_version", "__main__"):
        return runpy.run_path("mmcv/version.py")
    return dict(frame.f_locals)

builtins.locals = mended_locals
"""


def install_host() -> None:
    """Add the packages of the `host` extra. Those already there stay, mmcv-full among them."""
    listed = map(Requirement, requires("mmfs-marine") or [])
    host = {
        each.name: f"{each.name}{each.specifier}"
        for each in listed
        if each.marker and each.marker.evaluate({"extra": "host"})
    }
    missing = {name: pin for name, pin in host.items() if not find_spec(name)}
    with tempfile.TemporaryDirectory() as folder:
        if "mmcv" in missing:
            missing["mmcv"] = str(_build_mmcv(missing["mmcv"], Path(folder)))
        if missing:
            _pip("install", *missing.values())


def _build_mmcv(pin: str, folder: Path) -> Path:
    _pip("install", "--target", folder, "setuptools<80")  # The last with `pkg_resources`.
    (folder / "sitecustomize.py").write_text(_MEND_LOCALS, encoding="utf-8")
    alone = "--no-deps", "--no-build-isolation"
    _pip("wheel", *alone, "--wheel-dir", folder, pin, PYTHONPATH=str(folder))
    return next(folder.glob("mmcv-*.whl"))


def _pip(*arguments: str | Path, **environment: str) -> None:
    command = [sys.executable, "-m", "pip", "--quiet", *arguments]
    if subprocess.run(command, env=os.environ | environment).returncode:
        raise InputError("MMFewShot was not installed; pip gives the reason above.")
