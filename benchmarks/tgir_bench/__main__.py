from tgir_bench.cli import main

main()
