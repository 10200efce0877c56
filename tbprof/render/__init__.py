"""Rows to text, HTML and export formats."""
