"""The IR: its ops, its constants, and the text that they are read from and printed to."""
