#include "common/table.h"

#define FIRST_CAPACITY 8

bool out_of_memory;

void *allocate(size_t size)
{
    void *memory = PyMem_RawCalloc(1, size);
    out_of_memory |= !memory;
    return memory;
}

void *enlarge(void *items, size_t *capacity, size_t item_size)
{
    size_t larger = *capacity ? 2 * *capacity : FIRST_CAPACITY;
    void *moved = PyMem_RawRealloc(items, larger * item_size);
    if (moved)
        *capacity = larger;
    out_of_memory |= !moved;
    return moved;
}

static bool grow(Table *table)
{
    Table larger = {.size = table->size ? 2 * table->size : FIRST_CAPACITY, .count = table->count};
    if (!(larger.slots = allocate(larger.size * sizeof(Slot))))
        return false;
    FOR_EACH_SLOT(slot, *table)
        *table_slot(&larger, slot->first, slot->second) = *slot;
    PyMem_RawFree(table->slots);
    *table = larger;
    return true;
}

bool table_add(Table *table, uintptr_t first, uintptr_t second, void *value)
{
    if (2 * (table->count + 1) > table->size && !grow(table))
        return false;
    Slot *slot = table_slot(table, first, second);
    table->count += !slot->value;
    *slot = (Slot){first, second, value};
    return true;
}

void *table_get_or_add(Table *table, uintptr_t first, uintptr_t second, size_t size)
{
    void *value = table_get(table, first, second);
    if (!value && (value = allocate(size)) && !table_add(table, first, second, value)) {
        PyMem_RawFree(value);
        return NULL;
    }
    return value;
}

void table_remove(Table *table, uintptr_t first, uintptr_t second)
{
    if (!table_get(table, first, second))
        return;
    size_t mask = table->size - 1, hole = (size_t)(table_slot(table, first, second) - table->slots);
    /* Move up each later entry that could no longer be found past the hole. */
    for (size_t index = (hole + 1) & mask; table->slots[index].value; index = (index + 1) & mask) {
        Slot *slot = &table->slots[index];
        if (((index - table_home(table, slot->first, slot->second)) & mask) >= ((index - hole) & mask)) {
            table->slots[hole] = *slot;
            hole = index;
        }
    }
    table->slots[hole].value = NULL;
    table->count--;
}

void table_free(Table *table)
{
    FOR_EACH_SLOT(slot, *table)
        PyMem_RawFree(slot->value);
    PyMem_RawFree(table->slots);
    *table = (Table){0};
}
