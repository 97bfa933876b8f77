"""Limits on what is read. Each lies far above real use; past it comes a quick refusal."""

from pathlib import Path

from mmfs_marine.structures import InputError

MAX_PIXELS = 250_000_000
MAX_PICTURE_BYTES = 2 * 2**30
MAX_LABEL_BYTES = 2**30
MAX_YAML_BYTES = 2**20
MAX_DEPTH = 64
"""Levels of folders, and of nesting in XML and YAML."""


def check_size(path: Path, limit: int) -> None:
    """Refuse a file of more than `limit` bytes, before any of it is read."""
    size = path.stat().st_size
    if size > limit:
        raise InputError(
            f"{path}: its {size:,} bytes are over the limit of {limit // 2**20:,} MiB for such a "
            "file. Split it into smaller ones."
        )
