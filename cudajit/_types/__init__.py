"""Element types, C types, and values in their terms. Nothing here owns anything."""
