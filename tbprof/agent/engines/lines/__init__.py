"""`tbprof lines`. The timer itself is in C, in `c/lines/`."""
