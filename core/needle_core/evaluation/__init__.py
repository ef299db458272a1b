"""Measuring a model and a router on labelled examples, and calibrating them."""
