"""The outer half of each way of measuring."""
