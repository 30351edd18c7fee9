"""What every folder needs: errors, notes, progress bars, JSON, locations and the base of all results."""
