"""The versioned on-disk format, where the inside of the server meets the outside."""
