"""Losses, and fitting parameters by gradient."""
