"""The agent's part in `tbprof sample`."""
