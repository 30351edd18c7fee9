"""The course: its chapters, the notebooks that are made of them, and the marking of those that come back."""
