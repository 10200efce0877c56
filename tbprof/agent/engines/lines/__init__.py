"""`tbprof lines`, on line_profiler."""
