"""From Python arguments to the bytes of a kernel's parameters, and on to the driver."""
