"""The commands. Each module has a `main(argv)` that gives the exit status."""
