"""Ranking: whitening, nearest neighbours, diffusion and keywords."""
