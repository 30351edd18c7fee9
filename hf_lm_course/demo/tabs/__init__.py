"""Each module has a TITLE and a build(page). Texts for people come as (English, French)."""
