"""Which variant of a kernel is fastest for a problem: measuring, storing and choosing."""
