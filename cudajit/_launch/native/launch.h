/* The quickest way to launch. ../launching.py is the reference: this takes a part of what that
 * takes, and hands it everything else, so no error of a launch is raised here.
 *
 * A Plan and a Prepared do not change once made, but for one cache, and each call has a Frame of
 * its own, so threads share them without a lock.
 *
 * A function that returns false or NULL may have set an exception. */

#ifndef LAUNCH_H
#define LAUNCH_H

#include "speedups.h"

/* A frame is on the stack. Kernels that need more are launched from Python. */
enum { MOST_SLOTS = 256, MOST_FRAME_BYTES = 8192 };

typedef enum { BOOL, SIGNED, UNSIGNED, REAL, POINTER, ENCODED, UNTYPED } SlotKind;

/* One parameter, as in ../slots.py. */
typedef struct {
    SlotKind kind;
    int dlpack_code; /* of the dtype, or -1 */
    Py_ssize_t offset, size, itemsize, alignment;
    PyObject *ctype, *dtype, *records, *encode; /* borrowed from the plan's tuple of slots */
} Slot;

/* What ../bases.py gives to connect(), each by a keyword of its own name, and with its type. */
#define EACH_PART(DO) \
    DO(entry, NULL) DO(batch_type, &PyType_Type) DO(buffer_type, &PyType_Type) \
    DO(claim_type, &PyType_Type) DO(config_type, &PyType_Type) DO(context_type, &PyType_Type) \
    DO(dtype_type, &PyType_Type) DO(launcher_type, &PyType_Type) DO(owner_type, &PyType_Type) \
    DO(queue_type, &PyType_Type) DO(resource_type, &PyType_Type) DO(span_type, &PyType_Type) \
    DO(stream_type, &PyType_Type) DO(current_stream, NULL) \
    DO(torch_stream, NULL) \
    DO(keep, NULL) DO(integers, &PySet_Type) DO(reals, &PySet_Type) DO(sizes, &PyDict_Type) \
    DO(tensor_dtypes, &PyDict_Type)

/* The __slots__ that are read here: each is found at facade.at.CLASS_FIELD. */
#define EACH_FIELD(DO) \
    DO(batch, extras) DO(batch, key) DO(batch, operands) \
    DO(buffer, _span) DO(claim, resource) \
    DO(claim, share) DO(context, lasting_streams) DO(context, share) DO(dtype, itemsize) \
    DO(dtype, _record) DO(dtype, name) \
    DO(owner, _claim) DO(queue, address) DO(queue, batches) DO(queue, capture) \
    DO(queue, is_blocking) DO(queue, is_transient) DO(resource, context) \
    DO(resource, is_released) DO(resource, last_batch) \
    DO(span, address) DO(span, claim) DO(span, dtype) DO(stream, queue)

#define EACH_NAME(DO) \
    DO(_launch_for) DO(address) DO(allowed_shared) DO(dtype) DO(launch) \
    DO(record_stream) DO(recover)

#define DECLARE_PART(name, type) PyObject *name;
#define DECLARE_FIELD(class, field) int class##_##field;
#define DECLARE_NAME(name) PyObject *name;
extern struct Facade {
    EACH_PART(DECLARE_PART)
    struct { EACH_FIELD(DECLARE_FIELD) } at;
    struct { EACH_NAME(DECLARE_NAME) } names;
} facade;

/* What all launches of one kernel share. */
typedef struct {
    PyObject_VAR_HEAD
    PyObject *launch_type, *kernel, *module, *context, *default_stream, *described;
    void *handle;
    bool fits;  /* whether its parameters are known, and a frame has room for them */
    int device; /* where other libraries' arrays may be, or -1 */
    unsigned most_threads, largest_block[3], largest_grid[3];
    Slot slots[];
} Plan;

/* CUlaunchConfig, which is the same in every release. */
typedef struct {
    unsigned grid[3], block[3], shared_bytes;
    void *stream, *attributes;
    unsigned attribute_count;
} Shape;

/* The base of cudajit's Launch. */
typedef struct {
    PyObject_HEAD
    vectorcallfunc call;
    Plan *plan;
    PyObject *stream; /* a StreamClaim, or None for CURRENT_STREAM */
    PyObject *config; /* owns the attributes; NULL if the shape was read from brackets */
    Shape shape;
    _Atomic(PyObject *) launcher; /* its twin in Python, made when it is first needed */
} Prepared;

/* A claim, and the share of its resource that a call has taken. */
typedef struct {
    PyObject *claim, *share;
    PyObject *resource; /* borrowed from the claim */
} Held;

/* One of PyTorch's tensors. Its storage is held, in case another thread gives it a new one. */
typedef struct {
    PyObject *tensor, *storage;
    const struct TensorClass *class;
} Borrowed;

/* The arguments of one launch, and what it holds until the driver has returned. */
typedef struct {
    const struct Exchange *producer; /* of the tensors, if any */
    Py_ssize_t held_count, tensor_count;
    Held held[1 + MOST_SLOTS + 1]; /* the module, the buffers, and last the stream */
    Borrowed tensors[MOST_SLOTS];
    void *pointers[MOST_SLOTS];
    _Alignas(16) unsigned char storage[MOST_FRAME_BYTES];
} Frame;

extern PyTypeObject PlanType, PreparedType, BracketsType;

/* A launch whose shape names its stream, and is otherwise empty. */
Prepared *prepared_new(Plan *plan, PyObject *stream);

bool frame_pack(Frame *frame, const Plan *plan, PyObject *const *arguments);
void frame_clear(Frame *frame);

/* Consumes a new reference to a DType, or NULL. */
bool slot_takes_dtype(const Slot *slot, PyObject *dtype);

PyObject *tensor_add_class(PyObject *module, PyObject *arguments);
bool tensor_read(
    Frame *frame, const Plan *plan, const Slot *slot, PyObject *value, uint64_t *address);
bool tensors_current_stream(const Frame *frame, const Plan *plan, void **stream);
/* Tells PyTorch's allocator that its current stream uses them, unless one is not its own. */
bool tensors_entrust(const Frame *frame, const Plan *plan, void *current_stream);

static inline bool is_a(PyObject *object, PyObject *type)
{
    return object && PyObject_TypeCheck(object, (PyTypeObject *)type);
}

/* A new reference to a dictionary's item, or NULL. */
static inline PyObject *look_up(PyObject *dictionary, PyObject *key)
{
#if PY_VERSION_HEX >= 0x030D0000
    PyObject *value;
    PyDict_GetItemRef(dictionary, key, &value);
    return value;
#else
    return Py_XNewRef(PyDict_GetItemWithError(dictionary, key));
#endif
}

/* The slot's object may be freed at any moment, so it is compared but never touched. */
static inline bool slot_is(PyObject *object, int offset, const PyObject *expected)
{
    _Atomic(PyObject *) *slot = (_Atomic(PyObject *) *)((char *)object + offset);
    return atomic_load_explicit(slot, memory_order_relaxed) == expected;
}

/* What a slot holds that its class sets once and for all. It lives as long as the object. */
static inline PyObject *fixed(PyObject *object, int offset)
{
    return *(PyObject **)((char *)object + offset);
}

static inline bool is_open(PyObject *claim)
{
    return !slot_is(claim, facade.at.claim_share, Py_None);
}

/* Takes a share, if the claim is open and of the plan's context. */
static inline bool frame_hold(Frame *frame, const Plan *plan, PyObject *claim)
{
    Held held = {Py_NewRef(claim), slot_get(claim, facade.at.claim_share),
        fixed(claim, facade.at.claim_resource)};
    frame->held[frame->held_count++] = held;
    return held.share != Py_None && slot_is(held.resource, facade.at.resource_is_released, Py_False)
        && fixed(held.resource, facade.at.resource_context) == plan->context;
}

/* Anything with an __index__. */
static inline bool to_signed(PyObject *value, long long *number)
{
#if PY_VERSION_HEX >= 0x030C0000
    if (PyLong_CheckExact(value) && PyUnstable_Long_IsCompact((PyLongObject *)value)) {
        *number = PyUnstable_Long_CompactValue((PyLongObject *)value);
        return true;
    }
#endif
    int overflow;
    *number = PyLong_AsLongLongAndOverflow(value, &overflow);
    return !overflow && (*number != -1 || !PyErr_Occurred());
}

/* Consumes a new reference to an int, or NULL. */
static inline bool to_unsigned(PyObject *value, uint64_t *number)
{
    _Static_assert(sizeof(long) == sizeof *number, "the accelerator is for LP64 platforms");
    if (!value)
        return false;
    *number = PyLong_AsUnsignedLong(value);
    Py_DECREF(value);
    return *number != UINT64_MAX || !PyErr_Occurred();
}

/* Python will meet any error again, and word it. But a Ctrl-C would not come again. */
static inline bool forget_error(void)
{
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception))
        return false;
    PyErr_Clear();
    return true;
}

#endif
