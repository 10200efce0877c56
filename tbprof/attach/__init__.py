"""Loads the agent into a server that is already running. Linux only, as it reads /proc."""
