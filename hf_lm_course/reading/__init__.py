"""Opening users' files, whatever their encoding or their compression."""
