"""One run: its folder, notes, transcript, prompt and tools."""
