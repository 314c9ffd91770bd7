"""From pending nodes to a plan."""
