"""Other agents: hooks, launchers and exports, and turning what they keep into what we keep."""
