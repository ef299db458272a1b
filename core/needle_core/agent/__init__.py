"""One step of an agent, the same under every framework."""
