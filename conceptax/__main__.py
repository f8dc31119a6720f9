from conceptax.cli import main

main()
