"""What `irkit-report` says of a program: `analysis` finds it out, and `schema` holds it."""
