/* In C++ this is a class. An array of float16 needs only its name and its size. */
#ifndef _STUB_CUDA_FP16_H
#define _STUB_CUDA_FP16_H
typedef struct { unsigned short bits; } half;
typedef half __half;
#endif
