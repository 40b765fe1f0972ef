"""Run the `tgir-bench` command as `python -m tgir_bench`."""

from tgir_bench.cli import main

if __name__ == "__main__":  # Spawned processes must not run the command again.
    main()
