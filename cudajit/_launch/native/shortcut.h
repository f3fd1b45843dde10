/* A Shortcut stands in for a function or a method of the façade, and makes its plainest calls. */

#ifndef SHORTCUT_H
#define SHORTCUT_H

#include "work.h"

/* Makes a call, given a value for each of the function's parameters, and after those the class that
 * the shortcut was made with. Returns a new reference, NULL to raise, or DECLINED. */
typedef PyObject *(*Quick)(PyObject *const *values);

extern PyTypeObject ShortcutType, ShareType;

/* queuing.c */
PyObject *quick_record(PyObject *const *values);
PyObject *quick_copy_from(PyObject *const *values);
PyObject *quick_copy_to(PyObject *const *values);

/* pools.c */
PyObject *quick_buffer(PyObject *const *values);
PyObject *quick_empty(PyObject *const *values);
bool pools_start(void);

#endif
