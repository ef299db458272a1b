"""Running a network: tensors, operations, networks, runtimes, file formats and the hub."""
