#include <sys/types.h>
#ifndef _STUB_STDIO_H
#define _STUB_STDIO_H
typedef struct _IO_FILE FILE;
#endif
