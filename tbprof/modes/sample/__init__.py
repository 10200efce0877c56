"""`tbprof sample`: py-spy, driven from outside the server, and its output turned into a recording."""
