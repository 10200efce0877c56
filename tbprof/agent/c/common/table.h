/* A hash table from a pair of words to a pointer. A zeroed Table is an empty one. */
#pragma once

#include "compat.h"

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

typedef struct {
    uintptr_t first, second;
    void *value; /* NULL in a free slot */
} Slot;

typedef struct {
    Slot *slots;
    size_t size, count;
} Table;

/* Set by any allocation of ours that fails, so that the report can say why figures are missing. */
extern bool out_of_memory;

/* Zeroed memory, or NULL. */
void *allocate(size_t size);
/* Double an array's capacity. Returns where it is now, or NULL if it had to stay as it was. */
void *enlarge(void *items, size_t *capacity, size_t item_size);

bool table_add(Table *table, uintptr_t first, uintptr_t second, void *value);
/* The key's value, which starts as `size` zeroed bytes. NULL if there is no memory. */
void *table_get_or_add(Table *table, uintptr_t first, uintptr_t second, size_t size);
void table_remove(Table *table, uintptr_t first, uintptr_t second);
/* Empty the table, and free its values. */
void table_free(Table *table);

/* For a fixed array of 2**`bits` places, which two addresses may share. */
static inline size_t place_of_address(const void *address, int bits)
{
    return (size_t)((uintptr_t)address * UINT64_C(0x9E3779B97F4A7C15) >> (64 - bits));
}

static inline size_t table_home(const Table *table, uintptr_t first, uintptr_t second)
{
    return (size_t)((first * UINT64_C(0x9E3779B97F4A7C15) ^ second) * UINT64_C(0xD6E8FEB86659FD93) >> 32) & (table->size - 1);
}

static inline Slot *table_slot(const Table *table, uintptr_t first, uintptr_t second)
{
    for (size_t index = table_home(table, first, second);; index = (index + 1) & (table->size - 1)) {
        Slot *slot = &table->slots[index];
        if (!slot->value || (slot->first == first && slot->second == second))
            return slot;
    }
}

static inline void *table_get(const Table *table, uintptr_t first, uintptr_t second)
{
    return table->size ? table_slot(table, first, second)->value : NULL;
}

#define FOR_EACH_SLOT(slot, table) \
    for (Slot *slot = (table).slots; (table).size && slot < (table).slots + (table).size; slot++) \
        if (slot->value)
