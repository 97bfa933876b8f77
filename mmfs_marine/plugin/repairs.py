"""Make MMFewShot, from 2022, run on today's Python and torch.

Each repair looks for its fault first, so a working installation is left as it is.
Nothing on disk is changed.
"""

import functools
import importlib
import inspect
import itertools
import pkgutil
import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import torch
import torchvision
from torch import Tensor


def repair_host() -> None:
    """Apply every repair whose fault is present. The first three let MMFewShot be imported."""
    _restore_numpy_aliases()
    _stand_in_for_blocking_input()
    _stand_in_for_compiled_ops()
    _restore_find_loader()
    _format_configs_with_new_yapf()
    _scatter_on_any_device()
    _train_without_cuda()
    _distribute_on_new_torch()
    _resume_where_it_stopped()
    _allow_published_checkpoints()
    _copy_marine_datasets()


def _restore_numpy_aliases() -> None:
    for builtin in (int, float):
        vars(np).setdefault(builtin.__name__, builtin)


def _stand_in_for_blocking_input() -> None:
    name = "matplotlib.blocking_input"
    if name not in sys.modules and find_spec(name) is None:
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name])["BlockingInput"] = object


class _TorchvisionOps(ModuleType):
    """The part of `mmcv._ext` that MMFewShot's detectors use."""

    @staticmethod
    def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
        return torchvision.ops.nms(
            boxes + boxes.new_tensor([0, 0, offset, offset]), scores, iou_threshold
        )

    @staticmethod
    def roi_align_forward(
        features: Tensor, rois: Tensor, output: Tensor, *_: Tensor, **options: Any
    ) -> None:
        size, scale, ratio, aligned = _roi_align_options(**options)
        output.copy_(torchvision.ops.roi_align(features, rois, size, scale, ratio, aligned))

    @staticmethod
    def roi_align_backward(
        grad_output: Tensor,
        rois: Tensor,
        _y: Tensor,
        _x: Tensor,
        grad_input: Tensor,
        **options: Any,
    ) -> None:
        size, scale, ratio, aligned = _roi_align_options(**options)
        backward = torch.ops.torchvision._roi_align_backward
        grad_input.copy_(
            backward(grad_output, rois, scale, *size, *grad_input.shape, ratio, aligned)
        )

    @staticmethod
    def get_compiler_version() -> str:
        """MMFewShot's `train.py` logs it."""
        return "n/a"

    get_compiling_cuda_version = get_compiler_version

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return functools.partial(_missing_op, name)


def _missing_op(name: str, *_: Any, **__: Any) -> None:
    raise NotImplementedError(
        f"The operation {name} needs mmcv-full; install that in place of mmcv."
    )


def _roi_align_options(
    aligned_height: int,
    aligned_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    pool_mode: int,
    aligned: bool,
) -> tuple[tuple[int, int], float, int, bool]:
    if pool_mode != 1:
        _missing_op("roi_align with max pooling")
    return (aligned_height, aligned_width), spatial_scale, sampling_ratio, aligned


def _stand_in_for_compiled_ops() -> None:
    name = "mmcv._ext"
    if name not in sys.modules and find_spec(name) is None:
        sys.modules[name] = _TorchvisionOps(name)
        sys.modules[name].__spec__ = ModuleSpec(name, None)  # mmcv asks it for a loader.


def _restore_find_loader() -> None:
    """mmcv looks for its compiled operations with a function that Python 3.14 removed."""
    if not hasattr(pkgutil, "find_loader"):
        ext_loader: Any = importlib.import_module("mmcv.utils.ext_loader")
        ext_loader.pkgutil = SimpleNamespace(
            find_loader=lambda name: importlib.import_module(name).__loader__
        )


def _format_configs_with_new_yapf() -> None:
    config: Any = importlib.import_module("mmcv.utils.config")
    format_code = config.FormatCode
    if "verify" not in inspect.signature(format_code).parameters:
        config.FormatCode = lambda text, verify=False, **options: format_code(text, **options)


def _scatter_on_any_device() -> None:
    from mmcv.parallel import _functions

    scatter, get_stream = _functions.scatter, _functions._get_stream

    def scatter_as_it_is(data: Any, devices: list[int], streams: Any = None) -> Any:
        if devices != [-1]:
            return scatter(data, devices, streams)
        return data if isinstance(data, list) else [data]

    if scatter([torch.zeros(1)], [-1])[0].ndim != 1:
        _functions.scatter = scatter_as_it_is
    if inspect.signature(get_stream).parameters["device"].annotation is torch.device:
        _functions._get_stream = lambda device: get_stream(torch.device("cuda", device))


def _train_without_cuda() -> None:
    """`train_detector` moves the model to CUDA and asks which CUDA device is current."""
    if torch.cuda.is_available():
        return
    from mmdet.models import BaseDetector

    BaseDetector.cuda = lambda self, device=None: self
    train: Any = importlib.import_module("mmfewshot.detection.apis.train")
    train.torch = SimpleNamespace(cuda=SimpleNamespace(current_device=lambda: -1))


def _distribute_on_new_torch() -> None:
    """mmcv's wrapper calls a method that torch removed, and unpacks batches only for CUDA."""
    from mmcv.parallel import MMDistributedDataParallel

    if hasattr(MMDistributedDataParallel, "_sync_params") and torch.cuda.is_available():
        return

    class AnyDeviceParallel(MMDistributedDataParallel):
        def __init__(self, module: torch.nn.Module, device_ids: list[int], **options: Any) -> None:
            super().__init__(module, None if device_ids == [-1] else device_ids, **options)
            self.targets = device_ids

        def _sync_params(self) -> None:
            """Nothing to send: `train_detector` turns the broadcast of buffers off."""

        def train_step(self, *inputs: Any) -> Any:
            if not self.device_ids:
                (inputs,), _ = self.scatter(inputs, {}, self.targets)
            return super().train_step(*inputs)

        def forward(self, **inputs: Any) -> Any:
            _, (inputs,) = self.scatter((), inputs, self.targets)
            return self.module(**inputs)

    train: Any = importlib.import_module("mmfewshot.detection.apis.train")
    train.MMDistributedDataParallel = AnyDeviceParallel


def _resume_where_it_stopped() -> None:
    """mmcv resumes only on CUDA, repeats the last step and then replays the data from the start."""
    from mmcv.runner import IterBasedRunner

    resume, run = IterBasedRunner.resume, IterBasedRunner.run
    if not resume.__module__.startswith("mmcv."):
        return

    def resume_after_last_step(runner: Any, checkpoint: str, **options: Any) -> None:
        resume(runner, checkpoint, **{"map_location": "cpu", **options})
        runner._iter += 1

    def run_on_unseen_data(runner: Any, loaders: list[Any], *args: Any, **options: Any) -> None:
        batches = getattr(loaders[0], "batch_sampler", None)
        if runner.iter and batches is not None and "Infinite" in type(batches.sampler).__name__:
            batches.sampler = _Skipped(batches.sampler, runner.iter * batches.batch_size)
        run(runner, loaders, *args, **options)

    IterBasedRunner.resume, IterBasedRunner.run = resume_after_last_step, run_on_unseen_data


class _Skipped:
    """An endless sampler without its first `count` indices."""

    def __init__(self, sampler: Any, count: int) -> None:
        self.sampler, self.count = sampler, count

    def __iter__(self) -> Any:
        return itertools.islice(self.sampler, self.count, None)

    def __len__(self) -> int:
        return len(self.sampler)


def _allow_published_checkpoints() -> None:
    if hasattr(torch.serialization, "add_safe_globals"):
        from mmfs_marine.io.checkpoints import allow_mmfewshot_metadata

        allow_mmfewshot_metadata()


def _copy_marine_datasets() -> None:
    """`get_copy_dataset_type` knows VOC and COCO alone; the marine class is its own copy class."""
    original = importlib.import_module("mmfewshot.detection.datasets.utils").get_copy_dataset_type

    if not original.__module__.startswith("mmfewshot."):
        return

    def get_copy_dataset_type(name: str) -> str:
        return name if name == "MarineDataset" else original(name)

    for module in ("datasets", "datasets.builder", "datasets.utils", "apis.train"):
        vars(importlib.import_module(f"mmfewshot.detection.{module}"))[original.__name__] = (
            get_copy_dataset_type
        )
