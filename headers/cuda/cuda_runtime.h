/* What a C program gets from this header, less its inline functions. */
#include "cuda_runtime_api.h"
#include "library_types.h"
