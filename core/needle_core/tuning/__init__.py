"""Examples, evaluation, calibration and fine-tuning."""
