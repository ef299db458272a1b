"""The operations that networks are written over, in a native and a torch version."""
