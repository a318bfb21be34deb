"""Comparing models on a user's own log, tuning one, and the page that shows the result."""
