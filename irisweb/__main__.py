from irisweb.cli import main

main()
