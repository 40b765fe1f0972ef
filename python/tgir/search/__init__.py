"""From a query to its hits. `pipeline.py` is the place to start reading."""
