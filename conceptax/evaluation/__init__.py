"""Accuracy, calibration, bootstrap intervals and baselines."""
