"""Intake, scheduler, executor, heartbeat and relay."""
