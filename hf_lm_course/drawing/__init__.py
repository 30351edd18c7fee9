"""Pens, which know no result: HTML in `draw`, SVG in `heat` and `clocks`, and charts through Matplotlib."""
