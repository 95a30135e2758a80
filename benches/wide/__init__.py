"""The wide benchmark: every built-in operation, in many types, shapes and views, beside NumPy or SciPy."""
