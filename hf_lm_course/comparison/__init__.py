"""`compare`: its plan, its runs, its statistics and its report."""
