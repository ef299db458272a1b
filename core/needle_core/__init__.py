"""The runtime, decoder and gates. Imports no framework."""
