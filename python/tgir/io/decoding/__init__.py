"""From a picture file to 8-bit RGB, in bounded memory."""
