"""Each module has a TITLE and a build(page)."""
