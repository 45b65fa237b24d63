"""A soul as a daily conversation: its instances, summaries, reflection and memory.db."""
