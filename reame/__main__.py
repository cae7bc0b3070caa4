from reame.cli import main

main()
