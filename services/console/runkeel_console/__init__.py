"""The web console for approvals and runs."""
