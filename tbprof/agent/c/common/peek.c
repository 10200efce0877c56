#define _GNU_SOURCE
#include "common/peek.h"

#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#ifdef __linux__
#include <sys/uio.h>

static pid_t this_process;

bool peek(void *copy, const void *address, size_t size)
{
    struct iovec to = {copy, size}, from = {(void *)address, size};
    return this_process && process_vm_readv(this_process, &to, 1, &from, 1, 0) == (ssize_t)size;
}

bool peek_start(void)
{
    pid_t copy;
    this_process = getpid();
    if (!peek(&copy, &this_process, sizeof copy))
        this_process = 0;
    return this_process;
}

#else

bool peek(void *copy, const void *address, size_t size)
{
    (void)copy, (void)address, (void)size;
    return false;
}

bool peek_start(void)
{
    return false;
}

#endif

bool peek_object(void *copy, const void *address, size_t size)
{
    bool copied = peek(copy, address, size);
#ifdef __SANITIZE_ADDRESS__
    /* Its allocator, unlike others, leaves a small number where a freed object had its reference count. */
    copied = copied && !__asan_address_is_poisoned(address);
#endif
    return copied;
}
