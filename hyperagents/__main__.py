from hyperagents.cli import main

main()
