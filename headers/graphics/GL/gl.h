/* What CUDA's headers need of OpenGL. */
#ifndef _STUB_GL_H
#define _STUB_GL_H
typedef unsigned int GLuint;
typedef unsigned int GLenum;
#endif
