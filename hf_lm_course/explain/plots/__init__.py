"""Heat maps, curves, maps and trees. Each is laid out for a phone, and grows on a wider screen."""

from .clocks import dials
from .heat import batch_of_cells, dense_map, heat_map, heat_map_svg
from .lines import curves
from .points import scatter
from .tree import beam_tree

__all__ = ["batch_of_cells", "beam_tree", "curves", "dense_map", "dials", "heat_map", "heat_map_svg", "scatter"]
