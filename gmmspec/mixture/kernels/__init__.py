"""The declarations of the mixtures' kernels, with their NumPy references and their host code."""
