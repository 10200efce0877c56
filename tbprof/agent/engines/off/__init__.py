"""No measuring at all."""
