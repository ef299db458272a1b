"""Model files: reading, writing, quantising and fetching them."""
