"""What users declare: agents, tools, models and tenants."""
