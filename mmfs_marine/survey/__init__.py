"""Runs over folders and video: tracks, counts, review and report."""

from mmfs_marine.survey.export import export
from mmfs_marine.survey.run import detect
from mmfs_marine.survey.supports import is_reviewed, reviewed_supports

__all__ = ["detect", "export", "is_reviewed", "reviewed_supports"]
