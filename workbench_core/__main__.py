"""`python -m workbench_core`: the command line, with no need for Qt."""

from workbench_core.cli import main

main()
