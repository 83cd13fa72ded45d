"""The newest frame from each kind of source."""
