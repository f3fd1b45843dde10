// The functions that device code can use are built into NVRTC.
#pragma once
#define RAND_MAX 2147483647
