/* Only the names matter: the generator knows these types, and cffi knows their widths. */
#ifndef _STUB_STDDEF_H
#define _STUB_STDDEF_H
typedef unsigned long size_t;
typedef long ptrdiff_t;
typedef int wchar_t;
#define NULL ((void *)0)
#endif
