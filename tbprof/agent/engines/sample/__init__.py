"""The engine of `tbprof sample`."""
