"""The Python API: enrol, verify, identify. All face work goes through it."""
