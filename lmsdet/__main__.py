from lmsdet.cli import main

main()
