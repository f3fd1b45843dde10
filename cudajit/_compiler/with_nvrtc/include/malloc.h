// Device code can use nothing from this header, but many files include it all the same.
