"""`tbprof sample --pid`: py-spy reads a running server from outside."""
