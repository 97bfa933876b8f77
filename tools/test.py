"""Test a checkpoint. See docs/training.md."""

from mmfs_marine.cli.runner import test_main

if __name__ == "__main__":
    raise SystemExit(test_main())
