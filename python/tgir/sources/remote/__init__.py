"""Reaching originals on other machines: web servers and object stores."""
