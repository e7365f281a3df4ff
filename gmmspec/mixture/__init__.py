"""Gaussian mixtures: their data, parameters and statistics, the one EM loop, and the kernels under it."""
