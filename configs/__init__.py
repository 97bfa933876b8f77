"""Configs for MMFewShot's runner; they ship as `mmfs_marine.configs`."""
