/* Allocations, copies and fills. */
#include <sys/mman.h>

#include "fake.h"

/* All memory is cut from one reserved range and never reused, so a stale address is known as one. */
#define ARENA ((size_t)1 << 36)
enum { MAX_BLOCKS = 1 << 16, PAGE = 4096 };

size_t fake_capacity = (size_t)1 << 30, fake_used;
int fake_block_count;
extern int fake_has_pools;

static block blocks[MAX_BLOCKS];
static word arena, arena_used;

block *find(word address) {
    for (int i = fake_block_count - 1; i >= 0; i--)
        if (address - blocks[i].address < blocks[i].size) return &blocks[i];
    return NULL;
}

int is_freed(word address) { return address - arena < arena_used && !find(address); }

int allocate(word *address, size_t size, enum memory kind, object *context) {
    if (!size) return INVALID_VALUE;
    if (size > fake_capacity - fake_used || fake_block_count == MAX_BLOCKS) return OUT_OF_MEMORY;
    if (!arena)
        arena = (word)mmap(NULL, ARENA, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (kind != REGISTERED) {
        if (arena == (word)MAP_FAILED || arena_used + size > ARENA) return OUT_OF_MEMORY;
        *address = arena + arena_used;
        arena_used += (size + PAGE - 1) / PAGE * PAGE;
    }
    blocks[fake_block_count++] = (block){.address = *address, .size = size, .kind = kind, .context = context};
    fake_used += size;
    return OK;
}

void release(word address) {
    struct block *block = find(address);
    if (!block) {
        fault("the memory was freed already");
        return;
    }
    if (block->kind != REGISTERED) madvise((void *)address, block->size, MADV_DONTNEED);
    fake_used -= block->size;
    *block = blocks[--fake_block_count];
}

void release_all_in(object *context) {
    for (int i = fake_block_count - 1; i >= 0; i--) /* pools belong to the device, and survive */
        if (blocks[i].context == context && blocks[i].kind != POOL) release(blocks[i].address);
}

static int allocate_now(word *address, size_t size, enum memory kind) {
    TRY(need_context());
    TRY(unsafe_in_capture());
    return allocate(address, size, kind, current());
}

static int free_now(word address, unsigned kinds) {
    TRY(need_context());
    TRY(unsafe_in_capture());
    struct block *block = find(address);
    if (!block || block->address != address || !(kinds >> block->kind & 1))
        return fault("this is not live memory of that kind");
    if (block->kind != POOL) wait_for_all(), order_host_after_all(current());
    release(address);
    return OK;
}

int cuDeviceTotalMem_v2(size_t *size, int device) { ENTER(device); *size = fake_capacity; return OK; }

int cuMemGetInfo_v2(size_t *available, size_t *total) {
    ENTER();
    *available = fake_capacity - fake_used, *total = fake_capacity;
    return need_context();
}

int cuMemAlloc_v2(word *address, size_t size) { ENTER(size); return allocate_now(address, size, DEVICE); }

int cuMemAllocManaged(word *address, size_t size, unsigned flags) {
    ENTER(size, flags);
    return allocate_now(address, size, MANAGED);
}

int cuMemHostAlloc(word *address, size_t size, unsigned flags) {
    ENTER(size, flags);
    return allocate_now(address, size, PINNED);
}

int cuMemHostRegister_v2(word address, size_t size, unsigned flags) {
    ENTER(address, size, flags);
    return allocate_now(&address, size, REGISTERED);
}

int cuMemFree_v2(word address) {
    ENTER(address);
    return free_now(address, 1 << DEVICE | 1 << POOL | 1 << MANAGED);
}

int cuMemFreeHost(word address) { ENTER(address); return free_now(address, 1 << PINNED); }

int cuMemHostUnregister(word address) { ENTER(address); return free_now(address, 1 << REGISTERED); }

int cuMemAllocAsync(word *address, size_t size, object *stream) {
    ENTER(size, (word)stream);
    TRY(resolve(&stream));
    if (!fake_has_pools) return NOT_SUPPORTED;
    if (stream->graph) return fault("the allocation would be captured");
    TRY(unsafe_in_capture());
    return allocate(address, size, POOL, stream->context);
}

int cuMemFreeAsync(word address, object *stream) {
    ENTER(address, (word)stream);
    TRY(resolve(&stream));
    if (stream->graph) return fault("the free would be captured");
    TRY(unsafe_in_capture());
    return submit(stream, (work){.kind = FREE, .target = address});
}

static int queue(object *stream, work item) {
    TRY(need_context());
    TRY(resolve(&stream));
    struct block *block = find(item.target);
    if (block && item.target + item.size * item.width > block->address + block->size)
        return fault("the write overruns its allocation");
    return item.target % item.width ? INVALID_VALUE : submit(stream, item);
}

static int queue_and_wait(work item) {
    TRY(queue(NULL, item));
    wait_for_all();
    order_host_after_all(current());
    return OK;
}

#define DEFINE_COPY(name, async_name) \
    int name(word target, word source, size_t size) { \
        ENTER(target, source, size); \
        return queue_and_wait((work){NULL, COPY, target, source, size, 1, {0}}); \
    } \
    int async_name(word target, word source, size_t size, object *stream) { \
        ENTER(target, source, size, (word)stream); \
        return queue(stream, (work){NULL, COPY, target, source, size, 1, {0}}); \
    }
DEFINE_COPY(cuMemcpy, cuMemcpyAsync)
DEFINE_COPY(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2)
DEFINE_COPY(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2)
DEFINE_COPY(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2)

int cuMemcpyPeerAsync(word target, object *to, word source, object *from, size_t size, object *stream) {
    ENTER(target, (word)to, source, (word)from, size, (word)stream);
    TRY(check(to, CONTEXT));
    TRY(check(from, CONTEXT));
    return queue(stream, (work){NULL, COPY, target, source, size, 1, {0}});
}

#define DEFINE_FILL(bits) \
    int cuMemsetD##bits##Async(word target, uint##bits##_t value, size_t count, object *stream) { \
        ENTER(target, value, count, (word)stream); \
        return queue(stream, (work){NULL, FILL, target, value, count, bits / 8, {0}}); \
    }
DEFINE_FILL(8)
DEFINE_FILL(16)
DEFINE_FILL(32)

int cuStreamAttachMemAsync(object *stream, word address, size_t size, unsigned flags) {
    ENTER((word)stream, address, size, flags);
    if (!stream && flags == 4) return INVALID_VALUE; /* one stream cannot be the default one */
    TRY(resolve(&stream));
    return find(address) && find(address)->kind == MANAGED ? OK : INVALID_VALUE;
}

int cuPointerGetAttribute(void *value, int attribute, word address) {
    ENTER(attribute, address);
    struct block *block = find(address);
    if (!block) return INVALID_VALUE;
    switch (attribute) {
    case 1: *(object **)value = block->context; return OK;
    case 2: *(unsigned *)value = block->kind == PINNED || block->kind == REGISTERED ? 1 : 2; return OK;
    case 3: /* the address at which the current context's kernels reach it */
        TRY(need_context());
        *(word *)value = address;
        return block->context == current() || current()->peer_enabled ? OK : INVALID_VALUE;
    case 8: *(unsigned *)value = block->kind == MANAGED; return OK;
    case 9: *(int *)value = block->context->device; return OK;
    default: return INVALID_VALUE;
    }
}

/* A ticket is the address, so unlike the real one it opens in its own process only. */
typedef struct { word address, rest[7]; } ticket;

int cuIpcGetMemHandle(ticket *out, word address) {
    ENTER(address);
    *out = (ticket){address, {0}};
    return need_context();
}

int cuIpcOpenMemHandle_v2(word *address, ticket in, unsigned flags) {
    ENTER(in.address, flags);
    *address = in.address;
    return find(in.address) ? need_context() : INVALID_VALUE;
}

int cuIpcCloseMemHandle(word address) { ENTER(address); return need_context(); }

int cuIpcGetEventHandle(ticket *out, object *event) {
    ENTER((word)event);
    *out = (ticket){(word)event, {0}};
    return check(event, EVENT);
}

int cuIpcOpenEventHandle(object **event, ticket in) {
    ENTER(in.address);
    TRY(need_context());
    *event = make(EVENT);
    (*event)->last = ((object *)in.address)->last;
    return OK;
}
