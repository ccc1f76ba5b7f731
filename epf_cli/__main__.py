from epf_cli.cli.app import main

main()
