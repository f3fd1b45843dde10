// In C++, sqrt(n) and fmax(x, 0) work in doubles. NVRTC finds such calls ambiguous.
#pragma once
#if __cplusplus >= 201103L
// A class, such as __half, keeps to its own conversions.
template <bool _IsClass> struct __cudajit_wide {};
template <> struct __cudajit_wide<false> { typedef double __t; };

#define __CUDAJIT_ONE(name) \
    template <class _T> __device__ inline typename __cudajit_wide<__is_class(_T)>::__t \
    name(_T __x) { return name(double(__x)); }
#define __CUDAJIT_TWO(name) \
    template <class _T, class _U> \
    __device__ inline typename __cudajit_wide<__is_class(_T) || __is_class(_U)>::__t \
    name(_T __x, _U __y) { return name(double(__x), double(__y)); }
__CUDAJIT_ONE(acos) __CUDAJIT_ONE(asin) __CUDAJIT_ONE(atan) __CUDAJIT_ONE(cbrt) __CUDAJIT_ONE(ceil)
__CUDAJIT_ONE(cos) __CUDAJIT_ONE(cosh) __CUDAJIT_ONE(exp) __CUDAJIT_ONE(exp2) __CUDAJIT_ONE(fabs)
__CUDAJIT_ONE(floor) __CUDAJIT_ONE(log) __CUDAJIT_ONE(log10) __CUDAJIT_ONE(log2)
__CUDAJIT_ONE(round) __CUDAJIT_ONE(sin) __CUDAJIT_ONE(sinh) __CUDAJIT_ONE(sqrt) __CUDAJIT_ONE(tan)
__CUDAJIT_ONE(tanh) __CUDAJIT_ONE(trunc) __CUDAJIT_TWO(atan2) __CUDAJIT_TWO(copysign)
__CUDAJIT_TWO(fmax) __CUDAJIT_TWO(fmin) __CUDAJIT_TWO(fmod) __CUDAJIT_TWO(hypot) __CUDAJIT_TWO(pow)
#undef __CUDAJIT_ONE
#undef __CUDAJIT_TWO
#endif
