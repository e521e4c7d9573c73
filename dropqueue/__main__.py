from dropqueue.cli import main

main()
