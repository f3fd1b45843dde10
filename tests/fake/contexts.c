/* Devices and contexts. */
#include <stdio.h>

#include "fake.h"

int fake_device_count = 2, fake_major = 9, fake_minor = 0, fake_has_pools = 1;

static __thread object *stack[64];
static __thread int depth;
static object *primaries[2];
static int retained[2];

object *current(void) { return depth ? stack[depth - 1] : NULL; }

int need_context(void) {
    return !current() ? INVALID_CONTEXT : current()->alive ? OK : CONTEXT_DESTROYED;
}

static int check_device(int device) {
    return 0 <= device && device < fake_device_count ? OK : INVALID_DEVICE;
}

static object *start(int device, unsigned flags) {
    object *context = make(CONTEXT);
    context->device = device, context->flags = flags;
    for (int limit = 0; limit < 3; limit++) context->values[limit] = 1024 << limit;
    return context;
}

static int stop(object *context) {
    wait_for_all();
    discard_captures_in(context);
    release_all_in(context);
    return destroy(context, CONTEXT);
}

int cuDeviceGetCount(int *count) { ENTER(); *count = fake_device_count; return OK; }

int cuDeviceGet(int *device, int ordinal) {
    ENTER(ordinal);
    *device = ordinal;
    return check_device(ordinal);
}

int cuDeviceGetName(char *name, int size, int device) {
    ENTER(size, device);
    snprintf(name, size, "Fake GPU %d", device);
    return check_device(device);
}

int cuDeviceGetUuid_v2(char *uuid, int device) {
    ENTER(device);
    for (int i = 0; i < 16; i++) uuid[i] = 16 * device + i; /* device 0's begins with a NUL */
    return check_device(device);
}

int cuDeviceGetUuid(char *uuid, int device) { return cuDeviceGetUuid_v2(uuid, device); }

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    ENTER(attribute, device);
    const int known[] = {
        [1] = 1024, [2] = 1024, [3] = 1024, [4] = 64, [5] = INT32_MAX, [6] = 65535, [7] = 65535,
        [8] = 48 << 10, [10] = 32, [16] = 132, [39] = 2048, [41] = 1, [75] = fake_major,
        [76] = fake_minor, [95] = 1, [97] = 227 << 10, [115] = fake_has_pools, [120] = 1,
        [81] = 228 << 10, [129] = 0,
    };
    if (attribute < 1 || attribute > 129) return INVALID_VALUE;
    *value = known[attribute];
    return check_device(device);
}

int cuDeviceCanAccessPeer(int *can, int device, int peer) {
    ENTER(device, peer);
    *can = device != peer;
    return OK;
}

int cuDeviceGetP2PAttribute(int *value, int attribute, int source, int target) {
    ENTER(attribute, source, target);
    *value = attribute == 2; /* access is supported */
    return source == target ? INVALID_DEVICE : attribute > 4 ? INVALID_VALUE : OK;
}

int cuDevicePrimaryCtxRetain(object **context, int device) {
    ENTER(device);
    TRY(check_device(device));
    if (!primaries[device]) primaries[device] = start(device, 0);
    if (!primaries[device]->alive) *primaries[device] = *start(device, 0); /* the same address */
    retained[device]++;
    *context = primaries[device];
    return OK;
}

int cuDevicePrimaryCtxRelease_v2(int device) {
    ENTER(device);
    if (!retained[device]) return fault("the primary context is not retained");
    return --retained[device] || !primaries[device]->alive ? OK : stop(primaries[device]);
}

int cuDevicePrimaryCtxReset_v2(int device) {
    ENTER(device);
    return primaries[device] && primaries[device]->alive ? stop(primaries[device]) : OK;
}

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) {
    ENTER(device);
    *flags = 0, *active = primaries[device] && primaries[device]->alive;
    return OK;
}

static int create(object **context, unsigned flags, int device) {
    TRY(check_device(device));
    *context = stack[depth++] = start(device, flags);
    return OK;
}

int cuCtxCreate_v2(object **context, unsigned flags, int device) {
    ENTER(flags, device);
    return create(context, flags, device);
}

#if VERSION >= 12050
int cuCtxCreate_v4(object **context, void *parameters, unsigned flags, int device) {
    ENTER(flags, device, (word)parameters);
    return create(context, flags, device);
}
#endif

int cuCtxDestroy_v2(object *context) {
    ENTER((word)context);
    TRY(stop(context));
    if (current() == context) depth--;
    return OK;
}

int cuCtxGetCurrent(object **context) { ENTER(); *context = current(); return OK; }

int cuCtxPushCurrent_v2(object *context) {
    ENTER((word)context);
    if (!context) return INVALID_CONTEXT;
    stack[depth++] = context;
    return OK;
}

int cuCtxPopCurrent_v2(object **context) {
    ENTER();
    if (!depth) return INVALID_CONTEXT;
    if (context) *context = current();
    depth--;
    return OK;
}

int cuCtxSetCurrent(object *context) {
    ENTER((word)context);
    if (depth) depth--;
    if (context) stack[depth++] = context;
    return OK;
}

int cuCtxGetId(object *context, uint64_t *id) {
    ENTER((word)context);
    if (!context && !(context = current())) return INVALID_CONTEXT;
    *id = context->id;
    return context->alive ? OK : CONTEXT_DESTROYED;
}

int cuCtxGetDevice(int *device) {
    ENTER();
    TRY(need_context());
    *device = current()->device;
    return OK;
}

int cuCtxGetFlags(unsigned *flags) {
    ENTER();
    TRY(need_context());
    *flags = current()->flags;
    return OK;
}

int cuCtxSynchronize(void) {
    ENTER();
    TRY(need_context());
    TRY(unsafe_in_capture());
    TRY(not_capturing_in(current()));
    wait_for_all();
    order_host_after_all(current());
    return OK;
}

int cuCtxGetLimit(size_t *value, unsigned limit) {
    ENTER(limit);
    TRY(need_context());
    if (limit > 2) return UNSUPPORTED_LIMIT;
    *value = current()->values[limit];
    return OK;
}

int cuCtxSetLimit(unsigned limit, size_t value) {
    ENTER(limit, value);
    TRY(need_context());
    if (limit > 2) return UNSUPPORTED_LIMIT;
    current()->values[limit] = value;
    return OK;
}

int cuCtxGetStreamPriorityRange(int *least, int *greatest) {
    ENTER();
    *least = 0, *greatest = -5;
    return need_context();
}

int cuCtxEnablePeerAccess(object *peer, unsigned flags) {
    ENTER((word)peer, flags);
    TRY(need_context());
    if (current()->peer_enabled) return PEER_ENABLED;
    current()->peer_enabled = 1;
    return OK;
}

int cuCtxDisablePeerAccess(object *peer) {
    ENTER((word)peer);
    TRY(need_context());
    if (!current()->peer_enabled) return PEER_NOT_ENABLED;
    current()->peer_enabled = 0;
    return OK;
}
