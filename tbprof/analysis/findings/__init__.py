"""The diagnosis: one detector a file, each a pure function from the evidence to findings."""
