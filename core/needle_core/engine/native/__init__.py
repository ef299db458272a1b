"""The operations as Numba kernels, and the threads that run them."""
