"""Turns pictures and their captions into the descriptors that an index stores."""
