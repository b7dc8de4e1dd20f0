from runkeel_cli.app import main

main()
