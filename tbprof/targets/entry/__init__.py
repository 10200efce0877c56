"""A folder of its own, because Python puts a script's folder first on sys.path."""
