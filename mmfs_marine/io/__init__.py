"""Annotations, pictures, video, model files and exports."""
