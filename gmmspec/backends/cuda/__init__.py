"""The GPU backend: CUDA from `templates/cuda`, through PyCUDA or NVIDIA's cuda-bindings."""
