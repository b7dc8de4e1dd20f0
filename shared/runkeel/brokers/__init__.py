"""One adapter for each broker."""
