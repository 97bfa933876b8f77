import os

_base_ = "../fast_finetune.py"
_root = os.environ.get("MMFS_MARINE_DATA", "data") + "/aquarium"
del os  # mmcv would take the module for an entry.
data = dict(
    train=dict(dataset=dict(source=f"{_root}/shots/10shot_seed0.json", images=f"{_root}/train")),
    test=dict(source=f"{_root}/valid"),
)
