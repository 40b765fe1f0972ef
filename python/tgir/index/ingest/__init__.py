"""From records to commits: `run.py` plans what will change, and `indexer.py` has it described."""
