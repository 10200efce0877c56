"""Units of work: whatever a person waits for, from its beginning to its end."""
