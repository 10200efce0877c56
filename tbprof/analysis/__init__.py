"""Pure functions from a Profile to rows."""
