"""The interactive shell behind `irkit-repl`."""
