"""The service: wiring, the frame loop, health and systemd."""
