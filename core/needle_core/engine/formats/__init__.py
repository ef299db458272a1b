"""The files that hold weights and vocabularies."""
