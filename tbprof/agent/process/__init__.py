"""The life of the server's process: its forks, its audit hooks and its endings."""
