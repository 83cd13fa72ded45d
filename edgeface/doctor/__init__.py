"""Checks of an installation, returned as data."""
