"""Small graphs, each aimed at one kind of fault that is common in shader back ends."""
