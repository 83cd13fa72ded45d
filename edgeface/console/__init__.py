"""The web console. It is on while one file exists, and a daemon imports nothing more of it."""

SETUP_FILE = "console.json"  # in the state folder
