"""Readers of what other tools keep. They only read; harness.harvest.importing writes."""
