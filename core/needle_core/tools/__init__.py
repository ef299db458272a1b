"""Tools: their schemas, signatures, effects and files."""
