"""The web pages. Live frames are handed in."""
