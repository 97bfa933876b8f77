"""What the runner needs of a detector, shared by the presets."""

from abc import abstractmethod
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet.models import BaseDetector, build_head
from torch import Tensor

from mmfs_marine.io.model_file import ModelFile
from mmfs_marine.io.pictures import fingerprint
from mmfs_marine.models.build import for_detection
from mmfs_marine.plugin.episodes import Episode
from mmfs_marine.structures import InputError, LabelledSet


class EpisodeDetector(BaseDetector):
    """Listed after a `Network` among a detector's bases, it makes that trainable by episodes."""

    CLASSES: tuple[str, ...]

    def __init__(self) -> None:
        super().__init__()
        self.supports: LabelledSet | None = None
        self.fingerprints: list[str] = []
        self._calibrated = True

    def describe(self, arguments: dict[str, Any], train_cfg: Any) -> None:
        """Keep the config's `model` entry for the model file."""
        self.description = for_detection({"type": type(self).__name__, **arguments})
        self.train_cfg = train_cfg

    def use_supports(self, supports: LabelledSet) -> None:
        """Take on the training set, in place of whatever supports a loaded checkpoint had."""
        self.supports = supports
        self.fingerprints = [fingerprint(picture.path) for picture in supports.pictures]

    def refresh(self) -> None:
        """Calibrate if the weights have changed, leaving the training run's random state alone."""
        if not self._calibrated:
            training = self.training
            self.eval().calibrate(self.supports)
            self.train(training)
            self._calibrated = True

    def write_model_file(self, path: Path) -> None:
        """Save what `mmfs-marine detect` needs."""
        self.refresh()
        ModelFile(
            tuple(self.CLASSES), self.description, tuple(self.fingerprints), self.state_dict()
        ).write(path)

    @abstractmethod
    def episode_losses(self, episode: Episode) -> dict[str, Tensor]:
        """The named losses of one query."""

    def train_step(self, data: dict[str, Any], optimizer: Any) -> dict[str, Any]:
        """Each query meets its own supports, so pictures may differ in size and in regions."""
        self._calibrated = False
        episodes, losses = data["episodes"], defaultdict(list)
        for episode in episodes:
            for name, value in self.episode_losses(episode).items():
                losses[name].append(value / len(episodes))
        loss, log_vars = self._parse_losses(losses)
        return {"loss": loss, "log_vars": log_vars, "num_samples": len(episodes)}

    def forward(
        self, img: list[Tensor], img_metas: list[list[dict[str, Any]]], **_: Any
    ) -> list[list[np.ndarray]]:
        """Testing; training goes through `train_step`."""
        return self.simple_test(img[0], img_metas[0])

    def simple_test(
        self, img: Tensor, img_metas: list[dict[str, Any]], **_: Any
    ) -> list[list[np.ndarray]]:
        """For each picture and each of its dataset's species, rows of x1, y1, x2, y2 and score."""
        self.refresh()
        if not len(self.thresholds):
            raise InputError(
                "This checkpoint holds no supports. Fine-tune it, or use `mmfs-marine fit --base`."
            )
        places = {name: label for label, name in enumerate(self.CLASSES)}
        results = []
        for padded, meta in zip(img, img_metas, strict=True):
            found = self.detect(
                rgb_pixels(padded[:, : meta["img_shape"][0], : meta["img_shape"][1]])
            )
            rows = np.column_stack([found.boxes_xyxy, found.scores])
            results.append([rows[found.labels == places.get(name, -1)] for name in meta["species"]])
        return results

    def aug_test(self, *_: Any, **__: Any) -> None:
        raise NotImplementedError("Test-time augmentation is not offered; use PackMarineQuery.")

    def extract_feat(self, img: Tensor) -> None:
        raise NotImplementedError("The features depend on the supports; use `detect`.")


def build_heads(arguments: dict[str, Any]) -> dict[str, Any]:
    """Replace the two heads' configs with the registered heads."""
    return {**arguments, **{name: build_head(arguments[name]) for name in ("rpn_head", "roi_head")}}


def rgb_pixels(picture: Tensor) -> np.ndarray:
    """From a pipeline's 3 x H x W in BGR."""
    return picture.flip(0).permute(1, 2, 0).to("cpu", torch.uint8).contiguous().numpy()
