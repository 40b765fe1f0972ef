"""Indexing on a Ray cluster. Importing any module in here needs the extra `ray`."""
