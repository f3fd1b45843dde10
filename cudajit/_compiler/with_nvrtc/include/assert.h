// What device code can use from this header is built into NVRTC.
