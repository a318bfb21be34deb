"""Matinee beside its peers. Run with `make bench DATA=folder`; docs/benchmarks.md has the method."""
