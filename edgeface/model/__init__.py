"""The model file: project, fuse templates, score, and find the threshold for a rate."""
