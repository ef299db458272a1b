"""The torch backend, for training, GPUs and parity checks."""
