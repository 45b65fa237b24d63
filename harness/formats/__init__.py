"""How entries are spelled on disk. Pure: these modules return text and write nothing."""
