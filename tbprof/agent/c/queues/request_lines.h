/* Finds a request's connection by its method and path, for servers that give no other clue, such as Granian. */
#pragma once

#include <stddef.h>

/* `data` has just been read from a connection. Needs no GIL. */
void request_line_read(int descriptor, const char *data, size_t size);
/* The connection's request has begun, or will not. */
void request_line_forget(int descriptor);
/* Of the connections with such a request waiting, the one that was read first. `line` is "METHOD /path". -1 if none. */
int descriptor_of_request_line(const char *line, size_t size);
