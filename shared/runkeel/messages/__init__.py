"""Commands and events as they travel on a broker."""
