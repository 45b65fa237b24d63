"""Memory for AI agents that you can audit."""

__version__ = "0.1.0"
