"""What `runkeel eval`, `replay` and `show --request` are made of. Nothing here is public."""
