"""Decoding pictures, and the frames and boxes within them."""
