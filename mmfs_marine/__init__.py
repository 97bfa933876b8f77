"""Few-shot detection and counting of marine animals."""

__version__ = "0.1.0"
