"""Typed extraction: a schema's values from a text, and whether they may be used."""

from needle_core.pipeline.extraction.reading import read_document
from needle_core.pipeline.extraction.routing import extracted_value, refusal

__all__ = ["extracted_value", "read_document", "refusal"]
