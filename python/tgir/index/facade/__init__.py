"""The methods of `Index`, grouped by what they are for. `index.py` puts them together."""
