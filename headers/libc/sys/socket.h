#ifndef _STUB_SYS_SOCKET_H
#define _STUB_SYS_SOCKET_H
#include <sys/types.h>
#include <time.h>
struct sockaddr { unsigned short sa_family; char sa_data[14]; };
#endif
