"""Hold-outs that imitate real requests, the measures taken on them, and the search over settings."""
