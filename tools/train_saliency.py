"""Train the saliency probe that `discover` uses on TokenCut's masks. No label is read."""

import argparse
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from tqdm import tqdm

from mmfs_marine.detector import best_device
from mmfs_marine.discovery.features import AttendedTokens
from mmfs_marine.discovery.objects import ObjectFinder
from mmfs_marine.discovery.saliency import cues, fit_probe
from mmfs_marine.io.pictures import read_picture
from mmfs_marine.survey.sources import find_sources

TOKENS_PER_PICTURE = 200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    teacher, backbone = ObjectFinder("tokencut"), AttendedTokens()
    torch.manual_seed(0)
    inputs, targets = [], []
    for source in tqdm(find_sources(args.pictures)):
        pixels = read_picture(source.path)
        for found in teacher(pixels):
            features = backbone(backbone.resize(pixels), best_device()).cpu()
            mask = torch.from_numpy(found.mask).float()[None]
            shares = F.adaptive_avg_pool2d(mask, (features.shape[0], features.shape[1])).flatten()
            drawn = torch.randperm(len(shares))[:TOKENS_PER_PICTURE]
            inputs.append(cues(features)[drawn])
            targets.append(shares[drawn])
    save_file({"probe": fit_probe(torch.cat(inputs), torch.cat(targets))}, args.out)


if __name__ == "__main__":
    main()
