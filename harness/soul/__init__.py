"""A read-only view of a soul: identity, knowledge, skills and history."""
