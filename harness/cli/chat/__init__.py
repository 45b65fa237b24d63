"""The chat at a terminal: its input, its streamed markdown and its slash commands."""
