/* Only inline functions use it, and those are not bound. */
