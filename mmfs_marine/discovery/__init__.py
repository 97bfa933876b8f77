"""Objects without labels: TokenCut, and what is built on it."""
