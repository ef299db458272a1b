"""The networks, each written once over the operations."""
