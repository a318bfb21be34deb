"""Models that predict stars."""
