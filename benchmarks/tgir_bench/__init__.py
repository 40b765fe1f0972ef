"""The `tgir-bench` command and its baselines."""
