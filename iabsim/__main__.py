"""`python -m iabsim`."""

from iabsim.cli.app import main

main()
