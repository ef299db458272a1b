"""From tools and a conversation to the answer of a model."""
