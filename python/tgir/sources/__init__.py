"""Where originals come from: folders, object stores and IIIF."""
