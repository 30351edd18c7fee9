"""Training, for any task. `pipeline.py` runs the steps, and a task supplies what is its own."""
