// Some releases of libcu++ define these too.
#include "_bits.h"
#ifndef INFINITY
#define INFINITY __CUDAJIT_FLOAT(0x7f800000)
#endif
#ifndef NAN
#define NAN __CUDAJIT_FLOAT(0x7fc00000)
#endif
