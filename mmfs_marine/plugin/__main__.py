"""Run one of MMFewShot's own scripts after the repairs, which its imports need."""

import runpy
import sys

if len(sys.argv) < 2:
    sys.exit("usage: python -m mmfs_marine.plugin SCRIPT [ARGUMENT ...]")
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
