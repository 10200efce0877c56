"""The one folder that goes on the server's PYTHONPATH."""
