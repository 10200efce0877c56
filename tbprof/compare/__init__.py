"""`tbprof compare`: time two unprofiled servers against each other, and say which is faster."""
