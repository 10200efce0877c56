"""`tbprof wall` and `tbprof cpu`, on yappi."""
