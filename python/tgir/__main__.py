"""The command line, as `python -m tgir`."""

from tgir.cli import main

main()
