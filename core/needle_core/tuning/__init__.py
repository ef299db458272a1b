"""Fine-tuning on a user's examples."""
