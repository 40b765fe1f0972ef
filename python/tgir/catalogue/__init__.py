"""Reading a catalogue into rows, and matching those rows to files."""
