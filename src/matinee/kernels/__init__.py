"""Numba functions: arrays in, arrays out. They compile on first use and are cached on disk."""
