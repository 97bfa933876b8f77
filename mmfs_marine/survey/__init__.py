"""Runs over folders and video: tracks, counts, review and report."""
