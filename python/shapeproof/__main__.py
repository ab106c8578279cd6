from _shapeproof_launcher import main

main()
