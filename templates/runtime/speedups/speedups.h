/* What the accelerator's files share. It takes the common cases, and leaves the rest to Python. */

#ifndef SPEEDUPS_H
#define SPEEDUPS_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <structmember.h>

/* Where one of a library's functions is. Library.entry makes these, and keeps them current. */
typedef struct {
    PyObject_HEAD
    _Atomic(void *) address;
} Entry;

extern PyTypeObject EntryType;

/* NULL whenever the call must go through Python: before the first, under a hook, after a fork. */
static inline void *entry_address(PyObject *entry)
{
    return atomic_load_explicit(&((Entry *)entry)->address, memory_order_acquire);
}

/* Where instances of a class hold one of its __slots__, or -1 with an exception. */
static inline Py_ssize_t slot_offset(PyObject *type, const char *name)
{
    PyObject *descriptor = PyObject_GetAttrString(type, name);
    if (!descriptor)
        return -1;
    Py_ssize_t offset = -1;
    if (Py_IS_TYPE(descriptor, &PyMemberDescr_Type)
        && ((PyMemberDescrObject *)descriptor)->d_member->type == T_OBJECT_EX)
        offset = ((PyMemberDescrObject *)descriptor)->d_member->offset;
    else
        PyErr_Format(PyExc_TypeError, "%s is not among the __slots__ of %R", name, type);
    Py_DECREF(descriptor);
    return offset;
}

/* Without the GIL, these guard an object as Python itself does. */
#ifdef Py_GIL_DISABLED
#define BEGIN_LOCKED(object) Py_BEGIN_CRITICAL_SECTION(object)
#define END_LOCKED() Py_END_CRITICAL_SECTION()
#else
#define BEGIN_LOCKED(object) {
#define END_LOCKED() }
#endif

/* A new reference to what a slot holds, or NULL, with no exception, if it is empty. */
static inline PyObject *slot_get(PyObject *object, Py_ssize_t offset)
{
    PyObject *value;
    BEGIN_LOCKED(object);
    value = Py_XNewRef(*(PyObject **)((char *)object + offset));
    END_LOCKED();
    return value;
}

/* Counts and addresses have at most two digits, which are read in place if the layout is known. */
static inline __attribute__((always_inline)) bool read_digits(PyObject *number, uint64_t *word)
{
#if PY_VERSION_HEX < 0x030C0000
    size_t length = (size_t)Py_SIZE(number);
    const digit *digits = ((PyLongObject *)number)->ob_digit;
#elif PY_VERSION_HEX < 0x030F0000
    uintptr_t tag = ((PyLongObject *)number)->long_value.lv_tag;
    size_t length = (tag & _PyLong_SIGN_MASK) == 2 ? SIZE_MAX : tag >> _PyLong_NON_SIZE_BITS;
    const digit *digits = ((PyLongObject *)number)->long_value.ob_digit;
#else
    size_t length = SIZE_MAX;
    const digit *digits = NULL;
#endif
    if (length > 2) /* or it is negative */
        return false;
    *word = length == 2 ? (uint64_t)digits[1] << PyLong_SHIFT | digits[0] : length ? digits[0] : 0;
    return true;
}

#ifdef Py_mod_multiple_interpreters
#define ONE_INTERPRETER {Py_mod_multiple_interpreters, Py_MOD_MULTIPLE_INTERPRETERS_NOT_SUPPORTED},
#else
#define ONE_INTERPRETER
#endif
#ifdef Py_mod_gil
#define WITHOUT_THE_GIL {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#else
#define WITHOUT_THE_GIL
#endif

/* The entry point of an extension that find() can load. */
#define DEFINE_MODULE(doc, fill, functions) \
    PyMODINIT_FUNC PyInit__native(void) \
    { \
        static PyModuleDef_Slot slots[] = { \
            {Py_mod_exec, fill}, ONE_INTERPRETER WITHOUT_THE_GIL {0}}; \
        static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_native", \
            .m_doc = doc, .m_methods = functions, .m_slots = slots}; \
        return PyModuleDef_Init(&definition); \
    }

/* Adds the type Call to the module, and returns 0, or -1 with an exception. */
int speedups_add_calls(PyObject *module);

#endif
