from fltui.cli.app import main

main()
