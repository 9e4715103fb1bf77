"""`python -m hypersweep_operator` is the hypersweep command."""

from hypersweep_operator.cli.main import main

main()
