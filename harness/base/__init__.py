"""Errors, settings, atomic files, locks and git: what every other layer stands on."""
