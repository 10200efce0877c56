"""What of the program's text may be stored. The agent masks it as it records, and the loader masks older recordings."""
