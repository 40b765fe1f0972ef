"""IIIF in: collections and manifests as records, and their pictures through the Image API."""
