#include "recorder/kept.h"

/* For each kept unit. That is at most 150 kB for a route. */
#define MOST_PARTS 256
/* The slowest unit of each period is kept, and a usual one. */
#define PERIOD_NANOSECONDS 10000000000LL

Table shelves;

static int64_t weight_of(const Part *part)
{
    return part->times.wall + part->times.awaiting - part->times.overlap;
}

static int heaviest_first(const void *first, const void *second)
{
    int64_t a = weight_of(first), b = weight_of(second);
    return (a < b) - (a > b);
}

/* The lightest parts go to their callers until few enough are left, so that no time is lost. */
static void fold(Parts *parts)
{
    while (parts->count > MOST_PARTS) {
        bool moved = false;
        qsort(parts->items, parts->count, sizeof(Part), heaviest_first);
        for (Part *part = parts->items + MOST_PARTS / 2; part < parts->items + parts->count; part++) {
            if (part->node->depth > 1) {
                part->node = part->node->parent;
                moved = true;
            }
        }
        parts_merge(parts);
        if (!moved)
            return;
    }
}

/* Empties the place that was filled longest ago. Its unit is in the recording by now. */
static void free_oldest(Kept *first, Kept *end)
{
    Kept *oldest = first;
    for (Kept *kept = first; kept < end; kept++)
        oldest = kept->start < oldest->start ? kept : oldest;
    if (!oldest->parts)
        *oldest = (Kept){0};
}

static void begin_period(Shelf *shelf, long long period)
{
    shelf->period = period;
    free_oldest(&shelf->places[KEPT_SLOW], &shelf->places[KEPT_USUAL]);
    free_oldest(&shelf->places[KEPT_USUAL], &shelf->places[KEPT_PLACES]);
}

static Kept *place_for(Shelf *shelf, long long untraced)
{
    static uint64_t state = 1;
    if (shelf->offered++ == 0)
        return &shelf->places[KEPT_FIRST];
    Kept *quickest = &shelf->places[KEPT_SLOW];
    for (Kept *kept = quickest; kept < &shelf->places[KEPT_USUAL]; kept++)
        quickest = kept->untraced < quickest->untraced ? kept : quickest;
    if (untraced > quickest->untraced)
        return quickest;
    state = state * UINT64_C(6364136223846793005) + 1;
    uint64_t drawn = KEPT_USUAL + (state >> 33) % shelf->offered;
    for (Kept *kept = &shelf->places[KEPT_USUAL]; kept < &shelf->places[KEPT_PLACES]; kept++)
        if (!kept->duration)
            return kept;
    return drawn < KEPT_PLACES ? &shelf->places[drawn] : NULL;
}

void kept_offer(int32_t tag, Parts *parts, long long start, long long duration, long long untraced)
{
    Shelf *shelf = table_get_or_add(&shelves, (uintptr_t)tag, 0, sizeof(Shelf));
    if (shelf && (start + duration) / PERIOD_NANOSECONDS > shelf->period)
        begin_period(shelf, (start + duration) / PERIOD_NANOSECONDS);
    Kept *kept = shelf ? place_for(shelf, untraced) : NULL;
    if (!kept)
        return;
    fold(parts);
    Part *copy = allocate(parts->count * sizeof(Part) + 1);
    for (size_t index = 0; copy && index < parts->count; index++)
        copy[index] = parts->items[index];
    PyMem_RawFree(kept->parts);
    *kept = (Kept){start, duration, untraced, copy, parts->count};
}

void kept_reset(void)
{
    FOR_EACH_SLOT(slot, shelves)
        for (int place = 0; place < KEPT_PLACES; place++)
            PyMem_RawFree(((Shelf *)slot->value)->places[place].parts);
    table_free(&shelves);
}
