"""Two ways to run a program: the plain reference interpreter, and the fast engine."""
