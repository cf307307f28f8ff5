"""Chooses how much hardware a fold gets: `sizing` for tensors in time, which `closure` then builds,
and `fit` for any design on a chip."""
