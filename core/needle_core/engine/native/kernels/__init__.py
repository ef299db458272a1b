"""The Numba source of the kernels. Imported only to compile them: a warm start never loads Numba."""
