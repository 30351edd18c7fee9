"""Loops that Numba compiles to machine code, on first use, and then keeps on disk.

Each is a quick route beside a plain version, to which a test holds it. They take NumPy arrays and numbers alone.
Importing Numba takes a while, so these files are imported only where they are about to be used.
"""
