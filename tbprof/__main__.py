from tbprof.cli.main import main

main()
