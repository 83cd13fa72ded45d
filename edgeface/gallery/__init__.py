"""People, their faces, the template cache and the log, in SQLite. No heavy imports."""
