"""Topics, payloads, the broker connection and Home Assistant discovery."""
