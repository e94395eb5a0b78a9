from distsafe.cli.main import main

main()
