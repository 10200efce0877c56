"""`tbprof both`, and the C tracer that hears of every call."""
