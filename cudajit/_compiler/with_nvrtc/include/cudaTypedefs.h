// All that this header adds to cuda.h is for host code.
#include "cuda.h"
