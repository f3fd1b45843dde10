"""Arrays and streams, to and from other libraries."""
