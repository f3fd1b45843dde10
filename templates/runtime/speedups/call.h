/* A Call stands in for a generated Python function, and knows its parameters from a description.
 *
 * It takes only arguments that the function would take too, and gives it all others. So every
 * message and every rare case is written once, in Python. */

#ifndef CALL_H
#define CALL_H

#include "stand_in.h"

#define MOST_PARAMETERS 11
#define NO_LENGTH (-1)

typedef uint64_t Word;

typedef enum {
    NUMBER, ENUM, HANDLE, IDENTIFIER, ADDRESS, MEMORY, WRITABLE_MEMORY, OUT, OUT_ENUM, OUT_HANDLE,
} Role;

typedef struct {
    const char *name;
    int64_t low;
    uint64_t high; /* 0 for floating point */
    size_t size;
} Format;

typedef struct {
    Role role;
    Format format;
    PyTypeObject *type; /* of an enum or a handle */
    PyObject *members;  /* of an enum that is returned, by value */
    Py_ssize_t offset;  /* of a handle's address */
    Py_ssize_t length;  /* the parameter that says how many bytes memory must hold */
} Parameter;

typedef struct {
    StandIn head;
    PyObject *entry, *error;
    Py_ssize_t count, inputs, required, results, first_output;
    unsigned false_on; /* the status that is returned as False, or 0 */
    Parameter parameters[MOST_PARAMETERS];
} Call;

static inline bool is_memory(const Parameter *parameter)
{
    return parameter->role == MEMORY || parameter->role == WRITABLE_MEMORY;
}

/* The name "handle", interned. */
extern PyObject *handle_name;

/* Two ways to make the call. The second is for functions that take memory. */
PyObject *call_with_values(PyObject *, PyObject *const *, size_t, PyObject *);
PyObject *call_with_memory(PyObject *, PyObject *const *, size_t, PyObject *);

#endif
