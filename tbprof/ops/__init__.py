"""Op times and tensor shapes from a logdir's run metadata."""
