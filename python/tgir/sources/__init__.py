"""Where originals come from: folders, object stores and IIIF.

`source.py` has the protocol, and `kinds.py` lists the classes that implement it. `folders.py` and
`iiif/reading.py` turn a whole folder or IIIF collection into records.
"""
