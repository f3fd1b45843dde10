/* The quickest way to launch. The reference is ../launching.py.
 *
 * A Plan and a Prepared do not change once made, but for one cache, and each call has a Frame of
 * its own, so threads share them without a lock. */

#ifndef LAUNCH_H
#define LAUNCH_H

#include "work.h"

/* A frame is on the stack. Kernels that need more are launched from Python. */
enum { MOST_SLOTS = 256, MOST_FRAME_BYTES = 8192, MOST_AXES = 8 };

typedef enum {
    BOOL, SIGNED, UNSIGNED, REAL, POINTER, ENCODED, UNTYPED, STRUCT, ARRAY, VIEW,
} SlotKind;

/* How a span or an mdspan is laid out, as in ../slots.py. */
typedef struct {
    enum { SPAN, RIGHT, LEFT, STRIDE } layout;
    int rank;
    int64_t extents[MOST_AXES];        /* -1 where the view carries it */
    Py_ssize_t offsets[2 * MOST_AXES]; /* of the extents that it carries, then of its strides */
    Py_ssize_t itemsize, width;        /* of an element, and of each of those numbers */
    uint64_t largest;
} ViewLayout;

/* One parameter, or one part of it, as in ../slots.py. */
typedef struct Slot {
    SlotKind kind;
    int dlpack_code; /* of the dtype, or -1 */
    int is_writable;
    Py_ssize_t offset, size, itemsize, alignment, member_count;
    PyObject *ctype, *dtype, *records, *encode, *name; /* borrowed from the plan's tuple of slots */
    struct Slot *members;
    ViewLayout *view;
} Slot;

/* What all launches of one kernel share. */
typedef struct {
    PyObject_VAR_HEAD
    PyObject *launch_type, *kernel, *module, *context, *default_stream, *described;
    void *handle;
    bool fits;  /* whether its parameters are known, and a frame has room for them */
    int words;  /* their size in units of 8 bytes, and so the most arrays that they can have */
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

/* Another library's array. What owns its memory is held too, in case another thread swaps that. */
typedef struct {
    PyObject *array, *owner;
} Borrowed;

/* The arguments of one launch, and what it holds until the driver has returned. */
typedef struct {
    const Plan *plan;
    const struct Producer *producer; /* of all the borrowed arrays, if there are any */
    Py_ssize_t borrowed_count;
    Work work;
    Borrowed *borrowed;
    void **pointers;
    unsigned char *storage;
} Frame;

/* Where an array is, as in ../../_interop/arrays.py. The axes are read only on request. */
typedef struct {
    uint64_t address;
    bool is_contiguous, wants_axes;
    int rank;
    int64_t itemsize, shape[MOST_AXES];
    int64_t strides[MOST_AXES]; /* in bytes, if it is not contiguous */
} Array;

/* What PyTorch's allocator must still be told, once the GIL is released: which stream is in use. */
typedef struct {
    bool is_due;
    int64_t stream_id;
} Notice;

/* A library whose arrays are read here: PyTorch or CuPy. */
typedef struct Producer {
    /* Describes a value whose elements suit the slot, and returns a new reference to its owner. */
    PyObject *(*read)(PyObject *value, const Slot *slot, int device, Array *array);
    bool (*current_stream)(const Frame *frame, void **stream);
    /* Sees to it that the arrays' memory is reused only after the current stream's work. */
    bool (*entrust)(const Frame *frame, void *current_stream, Notice *notice);
    /* The rest of that, if the notice is due. Needs no GIL. */
    void (*give_notice)(const Frame *frame, const Notice *notice);
} Producer;

extern PyTypeObject PlanType, PreparedType, BracketsType;

/* A launch whose shape is empty. */
Prepared *prepared_new(Plan *plan, PyObject *stream);

/* frame.c */
/* Puts the arguments of a call in the order of the parameters, if that is plain to see. */
bool frame_arrange(
    const Plan *plan, PyObject *const *arguments, PyObject *names, PyObject **arranged);
bool frame_pack(Frame *frame, PyObject *const *arguments);
bool pack(Frame *frame, const Slot *slot, PyObject *value, unsigned char *target);
bool copy_bytes(const Slot *slot, PyObject *value, unsigned char *target);

/* structs.c */
bool pack_composite(Frame *frame, const Slot *slot, PyObject *value, unsigned char *target);

/* views.c */
bool pack_view(Frame *frame, const Slot *slot, PyObject *value, unsigned char *target);
bool pack_tensor_map(Frame *frame, const Slot *slot, PyObject *map, unsigned char *target);

/* arrays.c */
extern const Slot any_elements; /* takes every dtype */
bool producer_add(PyTypeObject *type, const Producer *producer);
bool is_array(PyObject *value);
/* Describes a Buffer or a known library's array, and holds it. `value` may be a wrapped one. */
bool array_read(Frame *frame, const Slot *slot, PyObject *value, Array *array, bool *is_strided);
/* Whether a known library's array has elements that suit the slot. Gives their size too. */
bool slot_takes_dtype_of(const Slot *slot, PyObject *value, int64_t *itemsize);
/* Consumes a new reference to a tuple, or NULL. */
bool read_axes(PyObject *numbers, int64_t *axes, int *rank);

/* pytorch.c and cupy.c */
PyObject *pytorch_add(PyObject *module, PyObject *arguments);
PyObject *cupy_add(PyObject *module, PyObject *arguments);

/* join.c: makes the launch's stream and its arrays' wait for each other, as ordering.py does. */
typedef struct {
    PyObject *event; /* its address, from the context's spares */
    void *handle, *ours, *theirs;
    cuEventRecordWithFlags_t record;
    cuStreamWaitEvent_t wait;
    cuStreamIsCapturing_t is_capturing;
    ContextCheck context;
    int status;         /* of the wait after the launch */
    const char *failed; /* the function that gave that status */
} Join;

/* Leaves the event NULL if the streams need none. */
bool join_prepare(Join *join, const Work *work, void *theirs);
/* These two need no GIL. If the first fails, nothing is queued that Python could not repeat. */
bool join_before(const Join *join);
void join_after(Join *join);
/* Gives the event back. The caller raises the failure of join_after, if there was one. */
bool join_end(const Join *join, const Frame *frame);

#endif
