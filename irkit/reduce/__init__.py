"""Shrinking a program while a test of it still fails: the work behind `irkit-reduce`."""
