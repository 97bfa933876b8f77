"""Read the runner's checkpoints, MMFewShot's published ones included, without running code."""

import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mmfs_marine.structures import InputError


def allow_mmfewshot_metadata() -> None:
    """Let weights-only loading accept the arrays and config entries in MMFewShot's metadata."""
    rebuilders = [np.zeros(0).__reduce__()[0], np.float64(0).__reduce__()[0]]
    allowed: list[Any] = [np.ndarray, np.dtype, bytes]
    allowed.append((OrderedDict, "mmcv.utils.config.ConfigDict"))
    allowed += [type(np.dtype(kind)) for kind in ("float32", "float64", "int32", "int64")]
    for package in ("numpy.core", "numpy._core"):
        allowed += [(f, f"{package}.multiarray.{f.__name__}") for f in rebuilders if callable(f)]
    torch.serialization.add_safe_globals(allowed)


def read_checkpoint(path: Path) -> dict[str, torch.Tensor]:
    """Return the weights in a `.pth` file."""
    allow_mmfewshot_metadata()
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
        raise InputError(
            f"{path}: is damaged, or holds more than weights and plain data, and was not loaded. "
            "Use a checkpoint written by tools/train.py or by MMFewShot."
        ) from error
    return checkpoint.get("state_dict", checkpoint)
