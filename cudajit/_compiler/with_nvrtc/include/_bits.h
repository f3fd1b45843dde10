// Numbers by their bits. Early releases of CUDA 12 cannot make a constant of one.
#pragma once
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1204
#define __CUDAJIT_FLOAT(bits) __builtin_bit_cast(float, bits)
#else
#define __CUDAJIT_FLOAT(bits) __int_as_float(bits)
#endif
