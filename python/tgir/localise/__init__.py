"""Localisation: turns words into heatmaps that show where in a picture they apply."""
