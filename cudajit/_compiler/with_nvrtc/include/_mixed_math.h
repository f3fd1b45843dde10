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
__CUDAJIT_ONE(acos) __CUDAJIT_ONE(acosh) __CUDAJIT_ONE(asin) __CUDAJIT_ONE(asinh)
__CUDAJIT_ONE(atan) __CUDAJIT_ONE(atanh) __CUDAJIT_ONE(cbrt) __CUDAJIT_ONE(ceil) __CUDAJIT_ONE(cos)
__CUDAJIT_ONE(cosh) __CUDAJIT_ONE(erf) __CUDAJIT_ONE(erfc) __CUDAJIT_ONE(exp) __CUDAJIT_ONE(exp2)
__CUDAJIT_ONE(expm1) __CUDAJIT_ONE(fabs) __CUDAJIT_ONE(floor) __CUDAJIT_ONE(lgamma)
__CUDAJIT_ONE(log) __CUDAJIT_ONE(log10) __CUDAJIT_ONE(log1p) __CUDAJIT_ONE(log2)
__CUDAJIT_ONE(nearbyint) __CUDAJIT_ONE(rint) __CUDAJIT_ONE(round) __CUDAJIT_ONE(sin)
__CUDAJIT_ONE(sinh) __CUDAJIT_ONE(sqrt) __CUDAJIT_ONE(tan) __CUDAJIT_ONE(tanh)
__CUDAJIT_ONE(tgamma) __CUDAJIT_ONE(trunc) __CUDAJIT_TWO(atan2) __CUDAJIT_TWO(copysign)
__CUDAJIT_TWO(fdim) __CUDAJIT_TWO(fmax) __CUDAJIT_TWO(fmin) __CUDAJIT_TWO(fmod)
__CUDAJIT_TWO(hypot) __CUDAJIT_TWO(pow) __CUDAJIT_TWO(remainder)
#undef __CUDAJIT_ONE
#undef __CUDAJIT_TWO

template <class _T> __device__ inline typename __cudajit_wide<__is_class(_T)>::__t
ldexp(_T __x, int __n) { return ldexp(double(__x), __n); }
template <class _T, class _U, class _V> __device__ inline
typename __cudajit_wide<__is_class(_T) || __is_class(_U) || __is_class(_V)>::__t
fma(_T __x, _U __y, _V __z) { return fma(double(__x), double(__y), double(__z)); }
#endif

// On the host, int64_t is long, so code takes the smaller of one and 1L, or of one and a size_t.
#define __CUDAJIT_LONGS(name, sign) \
    __device__ inline sign long long name(sign long long __x, sign long __y) \
    { return name(__x, (sign long long)__y); } \
    __device__ inline sign long long name(sign long __x, sign long long __y) \
    { return name((sign long long)__x, __y); }
__CUDAJIT_LONGS(min, signed) __CUDAJIT_LONGS(min, unsigned)
__CUDAJIT_LONGS(max, signed) __CUDAJIT_LONGS(max, unsigned)
#undef __CUDAJIT_LONGS
