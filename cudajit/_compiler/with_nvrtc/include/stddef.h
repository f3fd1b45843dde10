#pragma once
#undef offsetof  // libcu++'s is no constant expression
#define offsetof(type, member) ((size_t)__INTADDR__(&((type*)0)->member))
