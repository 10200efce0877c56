"""What is behind `tbprof.profiler`. Programs import it, so it needs the standard library alone."""
