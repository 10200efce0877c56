"""Each route's time, split by cause and by the line responsible. Every moment is in one entry."""
