from roost.launcher import main

main()
