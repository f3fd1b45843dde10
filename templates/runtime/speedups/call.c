/* Makes a Call: reads its arguments, calls the library without the GIL, and builds the results. */

#include "call.h"

#include <string.h>

/* The whole of a call costs little more than releasing the GIL, so each jump counts. */
#define INLINE static inline __attribute__((always_inline))
#define RARE static __attribute__((noinline, cold))

/* Readers return false to leave an argument to Python, perhaps with an exception set. */

RARE bool read_any_int(PyObject *value, const Format *format, Word *word)
{
    int overflow;
    long long number = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (overflow) {
        *word = PyLong_AsUnsignedLongLong(value);
        return !PyErr_Occurred() && *word <= format->high;
    }
    *word = (Word)number;
    return number < 0 ? number >= format->low : *word <= format->high;
}

INLINE bool read_int(PyObject *value, const Format *format, Word *word)
{
    return read_digits(value, word) ? *word <= format->high : read_any_int(value, format, word);
}

INLINE bool read_exact_int(PyObject *value, const Format *format, Word *word)
{
    return PyLong_CheckExact(value) && read_int(value, format, word);
}

RARE bool read_index(PyObject *value, const Format *format, Word *word)
{
    PyObject *number = PyNumber_Index(value);
    bool is_read = number && read_int(number, format, word);
    Py_XDECREF(number);
    return is_read;
}

INLINE bool read_reference(PyObject *value, const Parameter *parameter, Word *word)
{
    if (!Py_IS_TYPE(value, parameter->type))
        return read_exact_int(value, &parameter->format, word);
    PyObject *address = slot_get(value, parameter->offset);
    bool is_read = address && read_exact_int(address, &parameter->format, word);
    Py_XDECREF(address);
    return is_read;
}

static bool read_owner(PyObject *value, const Parameter *parameter, Word *word)
{
    PyObject *inner = PyObject_GetAttr(value, handle_name);
    bool is_read = inner && read_reference(inner, parameter, word);
    Py_XDECREF(inner);
    return is_read;
}

INLINE bool read_input(PyObject *value, const Parameter *parameter, Word *word)
{
    if (PyLong_CheckExact(value))
        return read_int(value, &parameter->format, word);
    if (Py_IS_TYPE(value, parameter->type))
        return parameter->role == ENUM ? read_int(value, &parameter->format, word)
                                       : read_reference(value, parameter, word);
    if (parameter->role == NUMBER)
        return read_index(value, &parameter->format, word);
    if (parameter->role == ENUM)
        return false;
    if (value == Py_None) {
        *word = 0;
        return parameter->format.high == UINT64_MAX;
    }
    bool may_be_owner = parameter->role == HANDLE || parameter->role == IDENTIFIER;
    return may_be_owner && read_owner(value, parameter, word);
}

/* The buffers that a call has borrowed, and the parameter that each was given for. */
typedef struct {
    int count;
    Py_buffer views[MOST_PARAMETERS];
    Py_ssize_t positions[MOST_PARAMETERS];
} Loans;

static bool borrow(PyObject *value, Role role, Py_ssize_t position, Loans *loans, Word *word)
{
    Py_buffer *view = &loans->views[loans->count];
    if (PyObject_GetBuffer(value, view, PyBUF_FULL_RO) < 0)
        return false;
    loans->positions[loans->count++] = position;
    *word = (Word)view->buf;
    bool may_hold_objects = view->format && strchr(view->format, 'O');
    return view->len && !may_hold_objects && !(view->readonly && role == WRITABLE_MEMORY)
           && PyBuffer_IsContiguous(view, 'C');
}

INLINE void give_back(Loans *loans)
{
    while (loans->count)
        PyBuffer_Release(&loans->views[--loans->count]);
}

INLINE bool has_room(const Call *call, const Word *words, const Loans *loans)
{
    for (int i = 0; i < loans->count; i++) {
        Py_ssize_t length = call->parameters[loans->positions[i]].length;
        if (length != NO_LENGTH && words[length] > (Word)loans->views[i].len)
            return false;
    }
    for (Py_ssize_t i = 0; i < call->count; i++) {
        Py_ssize_t length = call->parameters[i].length;
        if (length != NO_LENGTH && words[length] && !words[i])
            return false;
    }
    return true;
}

typedef union {
    int8_t int8;
    int16_t int16;
    int32_t int32;
    int64_t int64;
    float float32;
    double float64;
} Cell;

INLINE PyObject *number_in(const Cell *cell, const Format *format)
{
    size_t size = format->size;
    if (!format->high)
        return PyFloat_FromDouble(size == 4 ? cell->float32 : cell->float64);
    int64_t number = size == 4 ? cell->int32 : size == 8 ? cell->int64
                     : size == 2 ? cell->int16 : cell->int8;
    return format->low ? PyLong_FromLongLong(number)
                       : PyLong_FromUnsignedLongLong((Word)number & format->high);
}

INLINE PyObject *result_in(const Cell *cell, const Parameter *parameter)
{
    PyObject *number = number_in(cell, &parameter->format), *result;
    if (!number || parameter->role == OUT)
        return number;
    if (parameter->role == OUT_HANDLE) {
        if ((result = parameter->type->tp_alloc(parameter->type, 0)))
            *(PyObject **)((char *)result + parameter->offset) = Py_NewRef(number);
    } else if (!(result = PyObject_GetItem(parameter->members, number))) {
        PyErr_Clear();
        result = PyObject_CallOneArg((PyObject *)parameter->type, number);
    }
    Py_DECREF(number);
    return result;
}

static PyObject *all_results(const Call *call, const Cell *cells, unsigned status)
{
    PyObject *all = PyTuple_New(call->results);
    Py_ssize_t filled = 0;
    if (all && call->false_on)
        PyTuple_SET_ITEM(all, filled++, PyBool_FromLong(!status));
    for (Py_ssize_t i = call->first_output; all && filled < call->results; i++) {
        if (call->parameters[i].role < OUT)
            continue;
        PyObject *result = result_in(&cells[i], &call->parameters[i]);
        if (result)
            PyTuple_SET_ITEM(all, filled++, result);
        else
            Py_CLEAR(all);
    }
    return all;
}

INLINE PyObject *results_in(const Call *call, const Cell *cells, unsigned status)
{
    if (!call->results)
        Py_RETURN_NONE;
    if (call->results > 1)
        return all_results(call, cells, status);
    if (call->false_on)
        return PyBool_FromLong(!status);
    return result_in(&cells[call->first_output], &call->parameters[call->first_output]);
}

RARE PyObject *fail(const Call *call, Word returned)
{
    PyObject *error = PyObject_CallFunction(call->error, "K", (unsigned long long)returned);
    if (error) {
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
        Py_DECREF(error);
    }
    return NULL;
}

/* On the platforms that build.py admits, every integer and pointer is passed as a whole word.
 * The status is the lower half of the result. If that is a struct, the upper half is its rest. */
INLINE Word invoke(void *address, Py_ssize_t count, const Word *w)
{
#define W Word
#define AS(...) ((Word (*)(__VA_ARGS__))address)
#define FIRST_SIX w[0], w[1], w[2], w[3], w[4], w[5]
    switch (count) {
    case 0: return AS(void)();
    case 1: return AS(W)(w[0]);
    case 2: return AS(W, W)(w[0], w[1]);
    case 3: return AS(W, W, W)(w[0], w[1], w[2]);
    case 4: return AS(W, W, W, W)(w[0], w[1], w[2], w[3]);
    case 5: return AS(W, W, W, W, W)(w[0], w[1], w[2], w[3], w[4]);
    case 6: return AS(W, W, W, W, W, W)(FIRST_SIX);
    case 7: return AS(W, W, W, W, W, W, W)(FIRST_SIX, w[6]);
    case 8: return AS(W, W, W, W, W, W, W, W)(FIRST_SIX, w[6], w[7]);
    case 9: return AS(W, W, W, W, W, W, W, W, W)(FIRST_SIX, w[6], w[7], w[8]);
    case 10: return AS(W, W, W, W, W, W, W, W, W, W)(FIRST_SIX, w[6], w[7], w[8], w[9]);
    case 11: return AS(W, W, W, W, W, W, W, W, W, W, W)(FIRST_SIX, w[6], w[7], w[8], w[9], w[10]);
    default: Py_UNREACHABLE();
    }
}

RARE PyObject *call_in_python(const Call *call, PyObject *const *arguments, size_t flags,
                              PyObject *names)
{
    if (PyErr_Occurred()) {
        if (!PyErr_ExceptionMatches(PyExc_Exception))
            return NULL; /* an interrupt, which a second try would not raise again */
        PyErr_Clear();
    }
    return PyObject_Vectorcall(call->head.function, arguments, flags, names);
}

/* `loans` is NULL for a function that takes no memory, and the compiler then drops that code. */
INLINE PyObject *make(const Call *call, PyObject *const *arguments, size_t flags, PyObject *names,
                      Loans *loans)
{
    Py_ssize_t given = PyVectorcall_NARGS(flags), taken = 0, count = call->count;
    void *address = entry_address(call->entry);
    Word words[MOST_PARAMETERS];
    Cell cells[MOST_PARAMETERS];
    if (!address || names || given < call->required || given > call->inputs)
        goto in_python;

    for (Py_ssize_t i = 0; i < count; i++) {
        const Parameter *parameter = &call->parameters[i];
        if (parameter->role >= OUT) {
            cells[i].int64 = 0;
            words[i] = (Word)&cells[i];
            continue;
        }
        PyObject *value = taken < given ? arguments[taken++] : Py_None;
        bool is_buffer = loans && is_memory(parameter) && Py_TYPE(value)->tp_as_buffer;
        if (!(is_buffer ? borrow(value, parameter->role, i, loans, &words[i])
                        : read_input(value, parameter, &words[i])))
            goto in_python;
    }
    if (loans && !has_room(call, words, loans))
        goto in_python;

    Word returned;
    Py_BEGIN_ALLOW_THREADS
    returned = invoke(address, count, words);
    Py_END_ALLOW_THREADS
    if (loans)
        give_back(loans);
    unsigned status = (unsigned)returned;
    if (status && status != call->false_on)
        return fail(call, returned);
    return results_in(call, cells, status);

in_python:
    if (loans)
        give_back(loans);
    return call_in_python(call, arguments, flags, names);
}

PyObject *call_with_values(PyObject *self, PyObject *const *arguments, size_t flags,
                           PyObject *names)
{
    return make((Call *)self, arguments, flags, names, NULL);
}

PyObject *call_with_memory(PyObject *self, PyObject *const *arguments, size_t flags,
                           PyObject *names)
{
    Loans loans;
    loans.count = 0;
    return make((Call *)self, arguments, flags, names, &loans);
}
