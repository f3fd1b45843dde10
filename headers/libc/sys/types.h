#ifndef _STUB_SYS_TYPES_H
#define _STUB_SYS_TYPES_H
#include <stddef.h>
typedef long ssize_t;
typedef long off_t;
typedef long loff_t;
#endif
