"""Networks. JAX trains them, and NumPy runs the same functions to answer requests."""
