/* Reads memory of this process that may have been unmapped meanwhile. The kernel does the copying, so nothing crashes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* False if not all of it could be read, or if a sandbox forbids the system call. */
bool peek(void *copy, const void *address, size_t size);
/* The same for the start of an object that may have been freed. */
bool peek_object(void *copy, const void *address, size_t size);
/* Call first, and again in a forked child. Returns whether `peek` works. */
bool peek_start(void);
