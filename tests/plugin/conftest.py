import mmfs_marine.plugin  # noqa: F401  MMFewShot imports only after the repairs.
