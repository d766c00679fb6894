from kuberq._cli.main import main

main()
