"""The MMFewShot plugin. Importing it repairs the host where needed and registers every part."""

from importlib import import_module
from importlib.util import find_spec

from mmfs_marine.plugin.repairs import repair_host
from mmfs_marine.structures import InputError

if not all(find_spec(name) for name in ("mmcls", "mmcv", "mmdet", "mmfewshot")):
    raise InputError(
        "Training needs MMFewShot; `fit --steps 0` does not. Run: mmfs-marine install-host"
    )

repair_host()
for _module in ("dataset", "episodes", "hooks", "fast", "paper", "transforms"):
    import_module(f"{__name__}.{_module}")
