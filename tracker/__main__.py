from siamfc.cli import main

main()
