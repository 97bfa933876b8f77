"""Hooks that keep a training run repeatable, finite and free of the site's paths."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmcv.runner import HOOKS, CheckpointHook, Hook, OptimizerHook, master_only
from tqdm import tqdm

from mmfs_marine.structures import InputError

MODEL_FILE = "model.safetensors"


@HOOKS.register_module()
class MarineSupportHook(Hook):
    """Gives the detector its supports, seeds each step, and writes the model file at the end."""

    def before_train_iter(self, runner: Any) -> None:
        episodes, detector = runner.data_loader._dataloader.dataset, runner.model.module
        if detector.supports is None:
            detector.use_supports(episodes.supports)
        # A resumed run draws the same numbers as an unbroken one.
        seeds = np.random.SeedSequence([episodes.seed, runner.iter, runner.rank])
        torch.manual_seed(seeds.generate_state(1)[0])

    @master_only
    def after_run(self, runner: Any) -> None:
        if runner.model.module.supports is not None:
            runner.model.module.write_model_file(Path(runner.work_dir, MODEL_FILE))


@HOOKS.register_module()
class FewBoxesLrHook(Hook):
    """With under `boxes` supports in all, lowers each step's learning rate in proportion."""

    def __init__(self, boxes: int) -> None:
        self.boxes = boxes

    def before_train_iter(self, runner: Any) -> None:
        share = len(runner.data_loader._dataloader.dataset.picture_of_box) / self.boxes
        for group in runner.optimizer.param_groups:
            group["lr"] *= min(share, 1)


@HOOKS.register_module()
class MarineCheckpointHook(CheckpointHook):
    """Saves up-to-date support features, and none of the config, whose paths name the site."""

    def _save_checkpoint(self, runner: Any) -> None:
        detector, meta = runner.model.module, runner.meta
        if not all(parameter.isfinite().all() for parameter in detector.parameters()):
            raise _diverged(runner)
        detector.refresh()
        runner.meta = {"seed": (meta or {}).get("seed"), "fingerprints": detector.fingerprints}
        super()._save_checkpoint(runner)
        runner.meta = meta


@HOOKS.register_module()
class FiniteOptimizerHook(OptimizerHook):
    """Stops before a loss or gradient that is not finite can spoil the weights."""

    def after_train_iter(self, runner: Any) -> None:
        runner.optimizer.zero_grad()
        loss = runner.outputs["loss"]
        loss.backward()
        limits = self.grad_clip or {"max_norm": torch.inf}
        norm = torch.nn.utils.clip_grad_norm_(runner.model.parameters(), **limits)
        if not (loss + norm).isfinite():
            raise _diverged(runner)
        runner.optimizer.step()


@HOOKS.register_module()
class ProgressHook(Hook):
    """A progress bar on a terminal."""

    def before_run(self, runner: Any) -> None:
        self.bar = tqdm(
            desc="Training", total=runner.max_iters, unit="step", disable=None, leave=False
        )

    def after_train_iter(self, runner: Any) -> None:
        self.bar.update()

    def after_run(self, runner: Any) -> None:
        self.bar.close()


def _diverged(runner: Any) -> InputError:
    latest = Path(runner.work_dir, "latest.pth")
    kept = f"The last good checkpoint is {latest}. " if latest.exists() else ""
    return InputError(
        f"Training stopped at step {runner.iter + 1}: the loss is not finite. "
        f"{kept}Lower optimizer.lr and start again."
    )
