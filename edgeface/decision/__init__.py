"""Claims and observations to decisions. Pure: the clock is passed in."""
