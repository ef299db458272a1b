"""Tracing each argument to the words that support it, and repairing what code can know better."""
