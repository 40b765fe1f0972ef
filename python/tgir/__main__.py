from tgir.cli import main

main()
