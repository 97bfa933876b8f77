"""The model file: safetensors with a versioned JSON header. Loading it runs no code."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from mmfs_marine.io.durable import replacing
from mmfs_marine.structures import InputError

FORMAT_VERSION = 1
_KEY = "mmfs_marine"


@dataclass(frozen=True)
class ModelFile:
    """`model` describes the network; `fingerprints` are digests of the support pictures' pixels."""

    species: tuple[str, ...]
    model: dict[str, Any]
    fingerprints: tuple[str, ...]
    tensors: dict[str, Tensor]

    def write(self, path: Path) -> None:
        """Replace `path`, all or nothing."""
        header = {
            "version": FORMAT_VERSION,
            "species": self.species,
            "model": self.model,
            "fingerprints": sorted(self.fingerprints),
        }
        tensors = {
            name: tensor.detach().cpu().contiguous() for name, tensor in self.tensors.items()
        }
        with replacing(path) as stream:
            stream.write(save(tensors, {_KEY: json.dumps(header, sort_keys=True)}))


def read_model_file(path: Path) -> ModelFile:
    """Open a file written by `fit` or by the runner."""
    try:
        with safe_open(path, "pt") as stored:
            header = json.loads((stored.metadata() or {})[_KEY])
            tensors = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
        version = header["version"]
        if version <= FORMAT_VERSION:
            return ModelFile(
                tuple(header["species"]), header["model"], tuple(header["fingerprints"]), tensors
            )
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path}: is missing, damaged or not a model file. Make one with `mmfs-marine fit`."
        ) from error
    raise InputError(f"{path}: has format version {version}. Upgrade mmfs-marine to open it.")
