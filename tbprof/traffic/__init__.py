"""Requests that tbprof sends to the server it launched, and sample logs to serve."""
