from regretopt.cli import main

main()
