from edgeface.cli.main import main

main()
