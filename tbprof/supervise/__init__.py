"""Keeping watch over the launched server: its signals, its descendants and its end."""
