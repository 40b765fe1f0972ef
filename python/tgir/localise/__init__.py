"""Words to heatmaps."""
