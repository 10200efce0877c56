#include "queues/request_lines.h"

#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "queues/tcp.h"

#define LONGEST_METHOD 8
#define FNV_START 2166136261u
#define FNV_PRIME 16777619u

/* Only a hash is kept, as a path can hold secrets. One thread at a time reads from a connection. */
static struct {
    uint64_t order; /* 0 if it has no request waiting */
    uint32_t hash;
} waiting[MOST_DESCRIPTORS];
static _Atomic uint64_t lines_read;
static _Atomic int descriptors_used;

static uint32_t with_byte(uint32_t hash, char byte)
{
    return (hash ^ (unsigned char)byte) * FNV_PRIME;
}

void request_line_read(int descriptor, const char *data, size_t size)
{
    const char *end = data + size, *space = memchr(data, ' ', size < LONGEST_METHOD ? size : LONGEST_METHOD);
    if (!space || space + 1 == end || space[1] != '/')
        return;
    uint32_t hash = FNV_START;
    for (; data < end && *data != '?' && (*data != ' ' || data == space); data++) {
        char byte = *data;
        /* Applications are given the path with its %XX decoded. */
        if (byte == '%' && end - data > 2 && isxdigit((unsigned char)data[1]) && isxdigit((unsigned char)data[2])) {
            byte = (char)strtol((char[]){data[1], data[2], 0}, NULL, 16);
            data += 2;
        }
        hash = with_byte(hash, byte);
    }
    waiting[descriptor].hash = hash;
    waiting[descriptor].order = ++lines_read;
    if (descriptor >= descriptors_used)
        descriptors_used = descriptor + 1;
}

void request_line_forget(int descriptor)
{
    waiting[descriptor].order = 0;
}

int descriptor_of_request_line(const char *line, size_t size)
{
    uint32_t hash = FNV_START;
    for (size_t index = 0; index < size; index++)
        hash = with_byte(hash, line[index]);
    int first = -1;
    for (int each = 0, count = descriptors_used; each < count; each++)
        if (waiting[each].order && waiting[each].hash == hash && (first < 0 || waiting[each].order < waiting[first].order))
            first = each;
    return first;
}
