/* It has no definition, so a function that takes one is skipped. */
typedef struct _stub_va_list va_list;
