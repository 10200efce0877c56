"""tbprof.profile(): profiles a few lines, from inside the program."""
