"""The kinds of memory, and the copies and fills between them."""
