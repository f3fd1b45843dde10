/* A stand-in for libcuda: two devices whose memory is the host's, and whose kernels do nothing.
 *
 * It records each call, fails on request, and notes as a fault what would corrupt a real process.
 * All work goes through one queue in the order of submission, which is one legal schedule. On
 * request, order.c also notes as a fault what another legal schedule would get wrong.
 * Building with -DVERSION=12000 leaves out the symbols that came after CUDA 12.0. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef uintptr_t word;

enum {
    OK = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_INITIALIZED = 3, INVALID_DEVICE = 101,
    INVALID_CONTEXT = 201, UNSUPPORTED_LIMIT = 215, INVALID_PTX = 218, INVALID_HANDLE = 400,
    ILLEGAL_STATE = 401, NOT_FOUND = 500, NOT_READY = 600, PEER_ENABLED = 704,
    PEER_NOT_ENABLED = 705, CONTEXT_DESTROYED = 709, NOT_PERMITTED = 800, NOT_SUPPORTED = 801,
    CAPTURE_UNSUPPORTED = 900, CAPTURE_INVALIDATED = 901, CAPTURE_IMPLICIT = 906,
    UPDATE_FAILURE = 910,
};

enum kind { CONTEXT = 1, STREAM, EVENT, MODULE, FUNCTION, GRAPH, EXECUTABLE };
enum memory { DEVICE, POOL, PINNED, MANAGED, REGISTERED, GLOBAL };

enum { MOST_POINTERS = 4, MOST_TRACKED = 1024, NON_BLOCKING = 1 };
enum checking { NO_ORDER, FREES, ALL_WORK };

typedef struct work {
    struct work *next;
    enum { KERNEL, COPY, FILL, CALL, FREE } kind;
    word target, source, size, width;
    word pointers[MOST_POINTERS]; /* of a kernel, which is taken to write to them all */
} work;

/* A set of pieces of work, numbered from when order checking was last turned on. */
typedef struct { uint64_t bits[MOST_TRACKED / 64]; } works;

typedef struct block {
    word address, size;
    enum memory kind;
    struct object *context;
    uint64_t round; /* of order checking, to which the next two belong */
    works reads, writes;
} block;

/* Any handle. None is ever freed, so that a stale one can be recognized. */
typedef struct object {
    enum kind kind;
    int alive, device, priority, invalidated, peer_enabled, mode;
    int owned[EXECUTABLE + 1]; /* of a context: how many of each kind go with it */
    unsigned flags;
    uint64_t id, context_id, last; /* last: the number of the work that it waits for */
    struct object *context, *graph, *parent, *next_capture;
    word values[32], thread;
    work *first, *end; /* of a graph */
    uint64_t round;
    works follows; /* of a stream or an event: all the work that it is sure to come after */
} object;

#pragma GCC visibility push(hidden)
int enter(const char *symbol, const word *arguments);
void leave(int *status);
int fault(const char *what);
object *make(enum kind kind);
int check(object *it, enum kind kind);
int destroy(object *it, enum kind kind);
object *current(void);
int need_context(void);
int resolve(object **stream);
int unsafe_in_capture(void);
int not_capturing_in(object *context);
void discard_captures_in(object *context);
int submit(object *stream, work item);
void wait_for(uint64_t number);
void wait_for_all(void);
int has_finished(uint64_t number);
int is_freed(word address);
block *find(word address);
void release(word address);
void release_all_in(object *context);
int allocate(word *address, size_t size, enum memory kind, object *context);
int is_default(const object *stream);
void order_work(object *stream, const work *item);
void order_record(object *event, object *stream);
void order_wait(object *stream, object *event);
void order_host_after(object *stream_or_event);
void order_host_after_all(const object *context);
#pragma GCC visibility pop

#define TRY(call) do { int failure = (call); if (failure) return failure; } while (0)

/* Opens every entry point: takes the one lock until it returns, and records up to six arguments. */
#define ENTER(...) \
    int entered __attribute__((cleanup(leave))) = enter(__func__, (word[7]){0, __VA_ARGS__} + 1); \
    if (entered) return entered
