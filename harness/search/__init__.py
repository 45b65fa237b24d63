"""The disposable search index."""
