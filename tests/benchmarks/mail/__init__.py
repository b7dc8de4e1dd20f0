"""The comparison of what systems do when their worker is killed in the middle of sending mail."""
