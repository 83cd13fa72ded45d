"""What a model is worth: protocols, error rates, plots and the report."""
