/* What CUDA's headers need of EGL. Its objects are `void *` there, and handles here. */
#ifndef _STUB_EGL_H
#define _STUB_EGL_H
typedef int EGLint;
typedef struct EGLImageKHR_st *EGLImageKHR;
typedef struct EGLStreamKHR_st *EGLStreamKHR;
typedef struct EGLSyncKHR_st *EGLSyncKHR;
#endif
