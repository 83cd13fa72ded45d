def log() -> None:
    """Show past decisions."""
