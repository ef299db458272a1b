"""Where does each value come from? One reader for each type of value."""
