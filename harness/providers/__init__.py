"""Our own message types, and the adapters that speak each provider's API."""
