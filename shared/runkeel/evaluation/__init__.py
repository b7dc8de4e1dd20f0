"""What `runkeel eval` and `runkeel replay` are made of. Nothing here is public."""
