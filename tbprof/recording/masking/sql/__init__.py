"""A statement's shape: its keywords, and the words that are known to be names. Nothing else of it may reach a file."""
