"""Reading a text for its numbers, days, times and polarity. Knows nothing of tools."""
