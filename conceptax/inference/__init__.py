"""Compiled kernels and fits."""
