"""What every preset's network offers to training and to detection."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from mmfs_marine.models.resizable import ResizableBuffers
from mmfs_marine.structures import Detections, InputError, LabelledSet, Pixels


class Network(ResizableBuffers, ABC):
    """An Attention-RPN detector that keeps its supports' features among its buffers."""

    thresholds: Tensor

    def __init__(self) -> None:
        super().__init__()
        # The score from which a detection of each species counts by default.
        self.register_buffer("thresholds", torch.zeros(0))

    @property
    def device(self) -> torch.device:
        """Where the network computes."""
        return self.thresholds.device

    def start_from(self, weights: dict[str, Tensor], source: object) -> None:
        """Load base-trained weights, which need not hold any supports."""
        missing = sorted(dict(self.named_parameters()).keys() - weights.keys())
        if missing:
            raise InputError(
                f"{source}: is not a checkpoint of this preset; it lacks {missing[0]}."
            )
        self.load_state_dict(weights, strict=False)

    @abstractmethod
    def learn_supports(self, supports: LabelledSet) -> None:
        """Compute the prototypes."""

    @abstractmethod
    def calibrate(self, supports: LabelledSet) -> None:
        """Bring prototypes and thresholds up to date with the weights, before they are saved."""

    @abstractmethod
    def detect(self, pixels: Pixels) -> Detections:
        """Find the species in one picture."""


def as_detections(boxes_xyxy: Tensor, scores: Tensor, labels: Tensor) -> Detections:
    """Leave torch, best first."""
    order = scores.argsort(descending=True, stable=True)
    return Detections(*(values[order].cpu().numpy() for values in (boxes_xyxy, scores, labels)))


def require_supports(supports: LabelledSet) -> None:
    """Refuse a species without a box, rather than name nothing or shift the others' names."""
    present = {int(label) for picture in supports.pictures for label in picture.labels}
    missing = [name for label, name in enumerate(supports.species) if label not in present]
    if missing or not present:
        raise InputError(
            f"There is no support for {', '.join(missing) or 'any species'}. "
            "Box at least one animal of each species, or take the species off the list."
        )
