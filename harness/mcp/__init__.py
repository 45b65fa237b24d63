"""A soul as a Model Context Protocol server. It reads souls and writes notes."""
