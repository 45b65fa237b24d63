"""Writing what an importer has read into a soul."""
