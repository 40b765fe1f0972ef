"""Help for cataloguers from what an archive already holds: duplicates, suggestions, an audit."""
