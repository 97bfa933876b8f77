"""Each repair of the host, on the real packages."""

import importlib
import pickle
import subprocess
import sys

import mmcv.ops
import numpy as np
import pytest
import torch
import torchvision
from mmcv import Config
from mmcv.parallel import scatter
from mmcv.runner import build_optimizer
from mmfewshot.detection.datasets import get_copy_dataset_type

from mmfs_marine.io.checkpoints import read_checkpoint
from mmfs_marine.plugin import repairs
from mmfs_marine.structures import InputError


def test_nms_suppresses_by_overlap():
    boxes = torch.tensor([[0.0, 0, 10, 10], [1, 0, 11, 10], [5, 0, 15, 10]])
    assert mmcv.ops.nms(boxes, torch.tensor([0.5, 0.9, 0.7]), 0.5)[1].tolist() == [1, 2]


def test_roi_align_and_its_gradient():
    features = torch.randn(2, 3, 9, 9, requires_grad=True)
    rois = torch.tensor([[1, 1.5, 2, 14, 11]])
    ours = mmcv.ops.RoIAlign(3, 0.5)(features, rois)
    plain = torchvision.ops.roi_align(features, rois, 3, 0.5, aligned=True)
    torch.testing.assert_close(ours, plain)
    gradients = [torch.autograd.grad(out.square().sum(), features) for out in (ours, plain)]
    torch.testing.assert_close(*gradients)


def test_another_operation_names_itself():
    with pytest.raises(NotImplementedError, match="roi_pool_forward needs mmcv-full"):
        mmcv.ops.roi_pool(torch.zeros(1, 1, 4, 4), torch.zeros(1, 5), 2)


def test_parameter_groups_can_ask_for_the_compiled_operations():
    groups = {"type": "SGD", "lr": 1, "paramwise_cfg": {"custom_keys": {"bias": {"lr_mult": 2}}}}
    optimizer = build_optimizer(torch.nn.Linear(1, 1), groups)
    assert [group["lr"] for group in optimizer.param_groups] == [1, 2]


def test_a_script_that_imports_the_host_first_runs(tmp_path):
    (tmp_path / "a.py").write_text("import sys, mmfewshot\nprint(__name__, sys.argv[1:])")
    command = [sys.executable, "-m", "mmfs_marine.plugin", tmp_path / "a.py", "--seed"]
    assert subprocess.check_output(command, text=True) == "__main__ ['--seed']\n"


def test_the_host_can_describe_its_environment():
    assert mmcv.utils.collect_env()["MMCV Compiler"] == "n/a"


def test_what_numpy_and_matplotlib_removed():
    assert (np.int, np.float) == (int, float)
    assert importlib.import_module("matplotlib.blocking_input").BlockingInput


def test_scatter_keeps_shapes():
    assert scatter(mmcv.parallel.DataContainer([torch.zeros(2, 3)]), [-1])[0].shape == (2, 3)
    assert scatter(torch.zeros(1, 3), [-1])[0].shape == (1, 3)


def test_configs_dump(tmp_path):
    (tmp_path / "a.py").write_text("model = dict(depth=50)")
    Config.fromfile(str(tmp_path / "a.py")).dump(str(tmp_path / "b.py"))
    assert Config.fromfile(str(tmp_path / "b.py")).model.depth == 50


def test_copy_dataset_types():
    assert get_copy_dataset_type("MarineDataset") == "MarineDataset"
    assert get_copy_dataset_type("FewShotVOCDataset") == "FewShotVOCCopyDataset"


def test_a_repaired_host_is_left_alone():
    def state():
        return (
            sys.modules["mmcv._ext"],
            mmcv.parallel._functions.scatter,
            mmcv.parallel._functions._get_stream,
            mmcv.utils.config.FormatCode,
            mmcv.runner.IterBasedRunner.resume,
            sys.modules["mmfewshot.detection.apis.train"].get_copy_dataset_type,
        )

    before = state()
    repairs.repair_host()
    assert state() == before


def test_a_checkpoint_that_would_run_code_is_refused(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save({"state_dict": Trap()}, tmp_path / "a.pth", pickle_module=pickle)
    with pytest.raises(InputError, match="more than weights"):
        read_checkpoint(tmp_path / "a.pth")
    assert not (tmp_path / "ran").exists()
