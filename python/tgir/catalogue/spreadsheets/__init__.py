"""Reads the sheets of each spreadsheet format as their owner sees them."""
