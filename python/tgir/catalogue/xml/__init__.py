"""Reads catalogues in XML: each format is a table of paths over one streaming parser."""
