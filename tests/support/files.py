"""Looking into the files that an index leaves."""


def holds(folder, traces):
    """Return those of the traces that are in any file under the folder."""
    content = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    return [trace for trace in traces if trace in content]
