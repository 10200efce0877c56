"""tbprof: a profiler for Python dashboard servers."""
