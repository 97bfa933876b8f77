"""A fitted model, ready to detect. It needs no MMFewShot."""

import os
from pathlib import Path

import torch

from mmfs_marine.io.model_file import ModelFile, read_model_file
from mmfs_marine.models.build import build_network
from mmfs_marine.structures import Detections, InputError, Pixels


class FittedDetector:
    """Call it with a picture's RGB pixels; see `structures.Detector`."""

    def __init__(self, stored: ModelFile) -> None:
        self.network = build_network(stored.model).eval()
        self.network.load_state_dict(stored.tensors)
        self.species, self.fingerprints = stored.species, stored.fingerprints
        self.thresholds = self.network.thresholds.numpy()
        self.network.to(best_device())

    def __call__(self, pixels: Pixels) -> Detections:
        return self.network.detect(pixels)


def best_device() -> torch.device:
    """CUDA where there is one; under torchrun or Slurm, this worker's own."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    worker = int(os.environ.get("LOCAL_RANK", os.environ.get("SLURM_LOCALID", "0")))
    return torch.device("cuda", worker % torch.cuda.device_count())


def load_detector(path: Path | str) -> FittedDetector:
    """Open a model file."""
    stored = read_model_file(Path(path))
    try:
        return FittedDetector(stored)
    except (KeyError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{path}: its weights do not fit the network that it describes. Fit it again."
        ) from error
