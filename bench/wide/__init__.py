"""Speed across formats, sizes, settings and interfaces, at sizes that are drawn from a seed."""
