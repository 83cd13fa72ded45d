"""Speed beside the stock pipeline: `python -m benchmarks.speed`. Run it on an idle machine."""
