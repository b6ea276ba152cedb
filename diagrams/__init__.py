"""The source of the book's diagrams. `11-network` is the function `network` of ch11.py."""
