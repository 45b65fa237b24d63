"""The commit protocol: the one way that a soul changes."""
