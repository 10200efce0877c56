#include "recorder/queued.h"

void queued_add(Queued *queued, int64_t start, int64_t end)
{
    Stretch *items = queued->items;
    if (start < end && (queued->count < queued->capacity || (items = enlarge(items, &queued->capacity, sizeof(Stretch))))) {
        queued->items = items;
        items[queued->count++] = (Stretch){start, end, 0};
    }
}

static int by_start(const void *first, const void *second)
{
    const Stretch *a = first, *b = second;
    return (a->start > b->start) - (a->start < b->start);
}

void queued_merge(Queued *queued)
{
    if (queued->count < 2)
        return;
    qsort(queued->items, queued->count, sizeof(Stretch), by_start);
    Stretch *last = queued->items;
    for (const Stretch *next = last + 1; next < queued->items + queued->count; next++) {
        if (next->start > last->end) {
            last[1] = (Stretch){next->start, next->end, last->earlier + last->end - last->start};
            last++;
        } else if (next->end > last->end) {
            last->end = next->end;
        }
    }
    queued->count = (size_t)(last - queued->items) + 1;
}

static int64_t queued_until(const Queued *queued, int64_t moment)
{
    size_t low = 0, high = queued->count; /* those before `low` start before the moment */
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (queued->items[middle].start < moment)
            low = middle + 1;
        else
            high = middle;
    }
    const Stretch *last = low ? &queued->items[low - 1] : NULL;
    return last ? last->earlier + (moment < last->end ? moment : last->end) - last->start : 0;
}

int64_t queued_between(const Queued *queued, int64_t start, int64_t end)
{
    return queued->count ? queued_until(queued, end) - queued_until(queued, start) : 0;
}

void queued_free(Queued *queued)
{
    PyMem_RawFree(queued->items);
    *queued = (Queued){0};
}
