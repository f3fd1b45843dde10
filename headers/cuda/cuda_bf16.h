/* In C++ this is a class. An array of bfloat16 needs only its name and its size. */
#ifndef _STUB_CUDA_BF16_H
#define _STUB_CUDA_BF16_H
typedef struct { unsigned short bits; } nv_bfloat16;
typedef nv_bfloat16 __nv_bfloat16;
#endif
