#ifndef _STUB_TIME_H
#define _STUB_TIME_H
#include <stddef.h>
typedef long time_t;
struct timespec { long tv_sec; long tv_nsec; };
#endif
