"""`tbprof memory`, on memray."""
