"""Turn a base-training checkpoint into the head weights that ship in the package.

They are the heads' parameters, and a sample of the base scenes' background tokens for supports
that show no background of their own. Nothing of the base species is kept.
"""

import argparse
from pathlib import Path

import torch
from mmengine import Config
from safetensors.torch import save_file

from mmfs_marine.io.checkpoints import read_checkpoint
from mmfs_marine.io.labels import read_labels
from mmfs_marine.models.attention import GENERIC_TOKENS
from mmfs_marine.models.build import build_network
from mmfs_marine.models.fast import FastNetwork
from mmfs_marine.models.viewer import in_tokens

TOKENS_PER_SCENE = 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("config", "checkpoint", "scenes", "out"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    network = build_network(Config.fromfile(args.config, import_custom_modules=False).model)
    assert isinstance(network, FastNetwork)
    network.start_from(read_checkpoint(args.checkpoint), args.checkpoint)
    torch.manual_seed(0)
    background = []
    for scene in read_labels(args.scenes).pictures[: GENERIC_TOKENS // TOKENS_PER_SCENE]:
        view = network.viewer.support(scene, network.device)
        boxes = [in_tokens(group, scene, view) for group in (scene.boxes_xyxy, scene.ignored_xyxy)]
        free = view.tokens[view.covered(torch.cat(boxes), 1.2) == 0]
        background.append(free[torch.randperm(len(free))[:TOKENS_PER_SCENE]].half())
    weights = {name: value.detach().contiguous() for name, value in network.named_parameters()}
    save_file(weights | {"attention.generic_background": torch.cat(background)}, args.out)


if __name__ == "__main__":
    main()
