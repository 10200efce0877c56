#include "awaits.h"

#define BUCKETS 16384

/* The frame is never dereferenced. An abandoned coroutine leaves its entry for the next frame at that address. */
typedef struct Wait {
    const PyFrameObject *frame;
    Node *node;
    int64_t since;
    struct Wait *next;
} Wait;

static Wait *buckets[BUCKETS];

static Wait **place_of(const PyFrameObject *frame)
{
    Wait **place = &buckets[((uintptr_t)frame >> 4) % BUCKETS];
    while (*place && (*place)->frame != frame)
        place = &(*place)->next;
    return place;
}

static void forget(Wait **place)
{
    Wait *wait = *place;
    *place = wait->next;
    PyMem_Free(wait);
}

void awaits_suspend(const PyFrameObject *frame, const Call *call, PyObject *value, int64_t now)
{
    Wait **place = place_of(frame);
    if (*place)
        forget(place);
    /* An asynchronous generator that hands over a value is not waiting for anything. */
    if (!call->counted || strcmp(Py_TYPE(value)->tp_name, "async_generator_wrapped_value") == 0)
        return;
    Wait *wait = PyMem_Malloc(sizeof(Wait));
    if (wait) {
        *wait = (Wait){frame, call->charged, now, *place};
        *place = wait;
    }
}

Node *awaits_resume(const PyFrameObject *frame, int64_t now)
{
    Wait **place = place_of(frame);
    if (!*place)
        return NULL;
    Node *node = (*place)->node;
    node->awaiting += now - (*place)->since;
    forget(place);
    return node;
}

void awaits_reset(void)
{
    for (size_t index = 0; index < BUCKETS; index++)
        while (buckets[index])
            forget(&buckets[index]);
}
