"""Time and memory of the presets, beside MMFewShot's Attention-RPN in the same run.

    python benchmarks/speed.py AQUARIUM

Pictures are 600 x 800, and there are 7 species. MMFewShot and `paper` share random weights, which
cost the same time as trained ones. Each detection time is the median of three, after a warm-up.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from timing import seconds

import mmfs_marine.plugin  # noqa: F401  (repairs the host, so it comes first)
from mmfs_marine.detector import load_detector
from mmfs_marine.fitting import fit
from mmfs_marine.io.labels import read_labels
from mmfs_marine.io.pictures import read_picture
from mmfs_marine.models.backbone import fit_to_tokens
from mmfs_marine.models.precision import HAS_BFLOAT16
from mmfs_marine.plugin.dataset import MarineDataset
from mmfs_marine.plugin.runs import build_detector, read_config, train
from mmfs_marine.structures import LabelledSet
from mmfs_marine.subsets import draw_shots

CONFIGS = Path(__file__).parents[1] / "configs"
HOST = CONFIGS / "baselines/attention_rpn.py"


def command(*arguments: object) -> str:
    """Run `mmfs-marine`; return its time and peak memory."""
    start = time.perf_counter()
    line = [Path(sys.executable).with_name("mmfs-marine"), *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(line, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0, line
    return f"{time.perf_counter() - start:.0f} s, {usage.ru_maxrss / 2**20:.1f} GiB"


@torch.no_grad()
def host_and_paper(supports: LabelledSet, pixels: np.ndarray) -> dict[str, float]:
    cfg = read_config(HOST)
    host = build_detector(cfg.model).eval()
    crops = MarineDataset(supports, instance_wise=True, pipeline=cfg.data.model_init.pipeline)
    for index in range(len(crops)):
        item = {key: [value.data] for key, value in crops[index].items()}
        host.forward_model_init(**item | {"img": item["img"][0][None]})
    query = torch.from_numpy(pixels).permute(2, 0, 1)[None].float() - 115
    meta = {"img_shape": pixels.shape, "pad_shape": pixels.shape, "scale_factor": np.ones(4, "f4")}
    times = {"MMFewShot": seconds(lambda: host.simple_test(query, [meta], rescale=True))}
    paper = build_detector(read_config(CONFIGS / "paper_finetune.py").model).eval()
    paper.load_state_dict(host.state_dict(), strict=False)
    paper.learn_supports(supports)
    for name in ("float32", "bfloat16")[: 1 + HAS_BFLOAT16]:
        paper.test_cfg["reduced_precision"] = name == "bfloat16"
        times[f"paper, {name}"] = seconds(lambda: paper.detect(pixels))
    return times


def host_step(supports: LabelledSet, folder: Path) -> float:
    """The second step of its fine-tuning, from its own log."""
    options = {"runner.max_iters": 2, "log_config.interval": 1, "checkpoint_config.interval": 9}
    options |= {"data.train.dataset.source": supports, "work_dir": str(folder), "optimizer.lr": 0}
    train(read_config(HOST, options | {"log_level": "ERROR"}), validate=False)
    return json.loads(next(folder.glob("*.log.json")).read_text().splitlines()[-1])["time"]


def with_made_up_species(supports: LabelledSet, count: int) -> LabelledSet:
    """Deal the boxes out to `count` species in turn."""
    ends = np.cumsum([len(picture.labels) for picture in supports.pictures])
    labels = np.split(np.arange(ends[-1]) % count, ends[:-1])
    pictures = (replace(p, labels=own) for p, own in zip(supports.pictures, labels, strict=True))
    return LabelledSet(tuple(map(str, range(count))), tuple(pictures))


def fast(model: Path, supports: LabelledSet, pixels: np.ndarray) -> dict[str, float]:
    detector = load_detector(model)
    network, backbone = detector.network, detector.network.viewer.backbone
    resized = fit_to_tokens(pixels, backbone.tokens)
    times = {
        "fast": seconds(lambda: detector(pixels)),
        "its backbone": seconds(lambda: backbone(resized, network.device)),
    }
    for count in (1, 50):
        network.fit_attention(with_made_up_species(supports, count), doubt=0)
        times[f"fast, {count} species"] = seconds(lambda: detector(pixels))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("aquarium", type=Path, help="the folder with train, valid and shots")
    data = parser.parse_args().aquarium
    os.environ.pop("MMFS_MARINE_CACHE", None)
    shots, pictures = data / "shots/10shot_seed0.json", data / "train"
    one_picture_each = read_labels(data / "shots/1shot_seed0.json", pictures)
    query = read_picture(read_labels(data / "valid").pictures[0].path)
    pixels = np.array(Image.fromarray(query).resize((800, 600)))
    with tempfile.TemporaryDirectory() as scratch:
        model, results = Path(scratch, "model.safetensors"), Path(scratch, "results")
        print("fit, 10 shots:", command("fit", shots, "--images", pictures, "--out", model))
        print("detect, all of valid:", command("detect", model, data / "valid", "--out", results))
        times = host_and_paper(draw_shots(one_picture_each, 1, 0), pixels)
        times |= fast(model, read_labels(data / "shots/5shot_seed0.json", pictures), pixels)
        fit(one_picture_each, model, preset="accurate", steps=0)
        times["accurate"] = seconds(load_detector(model), pixels)
        for name, taken in times.items():
            print(f"{name}: {taken:.2f} s, {times['MMFewShot'] / taken:.1f} times as fast")
        step = host_step(read_labels(shots, pictures), Path(scratch, "host"))
        print(f"One fine-tuning step of MMFewShot: {step:.1f} s")


if __name__ == "__main__":
    main()
