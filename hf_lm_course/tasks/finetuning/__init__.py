"""Fine-tuning: one small class for each task, and the run that they share."""
