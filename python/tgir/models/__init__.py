"""Exported models: their cards, their graphs and the weights that fill them."""
