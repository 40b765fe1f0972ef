"""Reading IIIF collections and manifests as records, and their pictures through the Image API."""
