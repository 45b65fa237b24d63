"""The agent loop: turns, tool dispatch, events and limits. It knows nothing of souls."""
