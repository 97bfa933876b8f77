"""Build a network from a config's `model` entry, without the host."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmfs_marine.models.accurate import AccurateNetwork
from mmfs_marine.models.fast import FastNetwork
from mmfs_marine.models.network import Network
from mmfs_marine.models.paper import PaperNetwork
from mmfs_marine.models.paper_heads import AttentionRPN, MultiRelation
from mmfs_marine.models.similarity_relation import SimilarityRelation
from mmfs_marine.models.similarity_rpn import SimilarityRPN

SHIPPED_WEIGHTS = Path(__file__).parents[1] / "weights"

# The plain class that each registered name extends.
_CLASSES: dict[str, Any] = {
    "MarinePaperDetector": PaperNetwork,
    "MarineAttentionRPNHead": AttentionRPN,
    "MarineMultiRelationHead": MultiRelation,
    "MarineFastDetector": FastNetwork,
    "MarineAccurateDetector": AccurateNetwork,
    "MarineSimilarityRPNHead": SimilarityRPN,
    "MarineSimilarityRelationHead": SimilarityRelation,
}
_FOR_TRAINING = {"train_cfg", "pretrained", "base_weights", "frozen_parameters", "cache_megabytes"}


def for_detection(model: Mapping[str, Any]) -> dict[str, Any]:
    """The part of a `model` entry that a model file keeps."""
    return {key: value for key, value in model.items() if key not in _FOR_TRAINING}


def build_network(model: Mapping[str, Any]) -> Network:
    """Return the network with random weights."""
    heads = {name: _build(model[name]) for name in ("rpn_head", "roi_head")}
    return _build({**for_detection(model), **heads})


def _build(entry: Mapping[str, Any]) -> Any:
    arguments = dict(entry)
    return _CLASSES[arguments.pop("type")](**arguments)
