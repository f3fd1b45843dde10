/* For headers that come without NVIDIA's own, as those that PyTorch installs do. */
#ifndef _STUB_HOST_DEFINES_H
#define _STUB_HOST_DEFINES_H
#define CUDARTAPI
#define CUDARTAPI_CDECL
#define __host__
#define __device__
#define __cudart_builtin__
#define __device_builtin__
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#endif
