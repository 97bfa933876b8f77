_base_ = "../fast_finetune.py"

_root = __import__("os").environ.get("MMFS_MARINE_DATA", "data") + "/uodd"
data = dict(
    train=dict(dataset=dict(source=f"{_root}/shots/10shot_seed0.json", images=f"{_root}/train")),
    test=dict(source=f"{_root}/val"),
)
