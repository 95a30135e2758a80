"""Programs of any size, whose growth `growth.py` measures."""

from collections.abc import Callable

# Builds, compiles, loads and runs a program of a size, and returns the most bytes of data live at once.
Workload = Callable[[int], int]
