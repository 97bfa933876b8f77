"""Train and test by a config, through MMFewShot's own functions."""

import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mmcv
import torch
from mmcv import Config
from mmcv.parallel import MMDataParallel
from mmcv.runner import get_dist_info, init_dist, load_checkpoint, set_random_seed
from mmdet.apis import multi_gpu_test, single_gpu_test
from mmfewshot.detection import apis
from mmfewshot.detection.datasets import build_dataloader, build_dataset
from mmfewshot.detection.models import build_detector
from mmfewshot.utils import get_root_logger

from mmfs_marine.evaluation import refuse_overlap, require_common_species
from mmfs_marine.io.pictures import fingerprint, read_picture
from mmfs_marine.plugin.dataset import MarineDataset


def read_config(path: Path, overrides: dict[str, Any] | None = None) -> Config:
    """Read a config; `overrides` have dotted keys, as `--cfg-options` gives them."""
    cfg = Config.fromfile(str(path))
    cfg.merge_from_dict(overrides or {})
    return cfg


def launch(launcher: str, cfg: Config) -> bool:
    """Join the other processes, if there are any: by NCCL on CUDA and by gloo without."""
    if launcher == "none":
        return False
    if torch.cuda.is_available():
        init_dist(launcher, **cfg.dist_params)
    elif launcher == "slurm":
        rank, size = int(os.environ["SLURM_PROCID"]), int(os.environ["SLURM_NTASKS"])
        torch.distributed.init_process_group("gloo", rank=rank, world_size=size)
    else:
        torch.distributed.init_process_group("gloo")
    return True


def train(
    cfg: Config, *, validate: bool = True, deterministic: bool = False, launcher: str = "none"
) -> None:
    """Train in `cfg.work_dir`. Our detectors leave `model.safetensors` there too."""
    distributed = launch(launcher, cfg)
    rank, size = get_dist_info()
    cfg.gpu_ids = list(range(size))
    work_dir, timestamp = Path(cfg.work_dir), time.strftime("%Y%m%d_%H%M%S")
    work_dir.mkdir(parents=True, exist_ok=True)
    logger = get_root_logger(str(work_dir / f"{timestamp}.log"), cfg.log_level)
    set_random_seed(cfg.seed, deterministic=deterministic)

    dataset = build_dataset(cfg.data.train, rank=rank, work_dir=cfg.work_dir, timestamp=timestamp)
    model = build_detector(cfg.model)
    model.CLASSES = dataset.CLASSES
    cfg.checkpoint_config.meta = {"CLASSES": dataset.CLASSES}
    validation = cfg.data.get("val", {})
    validate = validate and bool(validation.get("source") or validation.get("ann_cfg"))
    if validate and hasattr(dataset, "supports"):
        held_out = build_dataset(validation, {"test_mode": True})
        require_common_species(held_out.CLASSES, dataset.CLASSES, validation.source)
        validation.classes = _shared(held_out.CLASSES, dataset.CLASSES)
        if not cfg.get("allow_overlap"):
            refuse_overlap(
                held_out.labelled, [fingerprint(p.path) for p in dataset.supports.pictures]
            )
    logger.info("Seed %s; species: %s", cfg.seed, ", ".join(dataset.CLASSES))
    apis.train_detector(model, dataset, cfg, distributed, validate, timestamp, {"seed": cfg.seed})


def test(
    cfg: Config,
    checkpoint: Path,
    *,
    metrics: Sequence[str] = (),
    out: Path | None = None,
    show_dir: Path | None = None,
    launcher: str = "none",
) -> dict[str, float]:
    """Detect in `cfg.data.test`; score, save or draw the results."""
    distributed = launch(launcher, cfg)
    cfg.model.update(pretrained=None, train_cfg=None)
    model = build_detector(cfg.model)
    meta = load_checkpoint(model, str(checkpoint), map_location="cpu").get("meta", {})
    batch = cfg.data.test.pop("samples_per_gpu", 1)
    dataset = build_dataset(cfg.data.test, {"test_mode": True})
    model.CLASSES = meta.get("CLASSES", dataset.CLASSES)
    if isinstance(dataset, MarineDataset):
        require_common_species(dataset.CLASSES, model.CLASSES, cfg.data.test.source)
        cfg.data.test.classes = _shared(dataset.CLASSES, model.CLASSES)
        dataset = build_dataset(cfg.data.test, {"test_mode": True})
        if not cfg.get("allow_overlap"):
            refuse_overlap(dataset.labelled, meta.get("fingerprints", ()))
    loader = build_dataloader(
        dataset, batch, cfg.data.workers_per_gpu, dist=distributed, shuffle=False
    )
    devices = [torch.cuda.current_device()] if torch.cuda.is_available() else None
    model = MMDataParallel(model, device_ids=devices)
    results = (
        multi_gpu_test(model, loader, tmpdir=str(checkpoint.with_suffix(".parts")))
        if distributed
        else single_gpu_test(model, loader)
    )
    if get_dist_info()[0] != 0:
        return {}
    if out:
        mmcv.dump(results, str(out))
    if show_dir:
        _draw(model.module, dataset, results, show_dir)
    return dataset.evaluate(results, metric=list(metrics)) if metrics else {}


def _shared(labelled: Sequence[str], fitted: Sequence[str]) -> list[str]:
    return [name for name in fitted if name in labelled]


def _draw(model: Any, dataset: Any, results: list[Any], folder: Path) -> None:
    """Draw what passes its species' threshold; pictures keep their subfolders."""
    paths = [
        Path(dataset.img_prefix or "", info["filename"]).absolute() for info in dataset.data_infos
    ]
    root = os.path.commonpath([path.parent for path in paths])
    thresholds = dict(zip(model.CLASSES, getattr(model, "thresholds", ()), strict=False))
    model.CLASSES = dataset.CLASSES
    for path, by_species in zip(paths, results, strict=True):
        kept = [
            rows[rows[:, 4] >= float(thresholds.get(name, 0.3))]
            for name, rows in zip(dataset.CLASSES, by_species, strict=True)
        ]
        drawn = folder / path.relative_to(root).with_name(f"{path.name}.jpg")
        model.show_result(
            read_picture(path)[..., ::-1].copy(), kept, score_thr=0, out_file=str(drawn)
        )
