from cesn_runner.cli.main import main

main()
