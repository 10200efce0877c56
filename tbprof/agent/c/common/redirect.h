/* Sends one library's calls of a function that it imports to another function. The rest of the process is untouched.
 *
 * It assumes 64-bit ELF, where such calls go through a table of addresses that can be written to. */
#pragma once

#include <stdbool.h>

/* `within` is any address in the library. False if it does not import the function, or on another kind of system. */
bool redirect(const void *within, const char *name, void *replacement);
