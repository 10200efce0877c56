#define _GNU_SOURCE
#include "common/redirect.h"

#if defined(__linux__) && defined(__LP64__)

#include <link.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
    uintptr_t within;
    const char *name;
    void *replacement;
    bool done;
} Redirection;

static const Elf64_Phdr *segment_of(const struct dl_phdr_info *library, uint32_t type, uintptr_t address)
{
    for (const Elf64_Phdr *segment = library->dlpi_phdr; segment < library->dlpi_phdr + library->dlpi_phnum; segment++)
        if (segment->p_type == type && (!address || address - library->dlpi_addr - segment->p_vaddr < segment->p_memsz))
            return segment;
    return NULL;
}

static uintptr_t dynamic_value(const struct dl_phdr_info *library, int64_t tag)
{
    const Elf64_Phdr *segment = segment_of(library, PT_DYNAMIC, 0);
    for (const Elf64_Dyn *entry = segment ? (void *)(library->dlpi_addr + segment->p_vaddr) : NULL;
         entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

static const void *dynamic_table(const struct dl_phdr_info *library, int64_t tag)
{
    /* glibc has added the library's base to these, and musl has not. */
    uintptr_t address = dynamic_value(library, tag);
    return (void *)(address && address < library->dlpi_addr ? address + library->dlpi_addr : address);
}

static bool overwrite(const struct dl_phdr_info *library, uintptr_t slot, void *value)
{
    uintptr_t size = (uintptr_t)sysconf(_SC_PAGESIZE), page = slot & ~(size - 1);
    /* The loader has made the whole pages of this segment read-only. */
    bool locked = segment_of(library, PT_GNU_RELRO, page + size - 1);
    if (locked ? mprotect((void *)page, size, PROT_READ | PROT_WRITE) : !(segment_of(library, PT_LOAD, slot)->p_flags & PF_W))
        return false;
    *(void *volatile *)slot = value;
    if (locked)
        mprotect((void *)page, size, PROT_READ);
    return true;
}

static int visit(struct dl_phdr_info *library, size_t size, void *data)
{
    (void)size;
    Redirection *wanted = data;
    if (!segment_of(library, PT_LOAD, wanted->within))
        return 0;
    const Elf64_Sym *symbols = dynamic_table(library, DT_SYMTAB);
    const char *names = dynamic_table(library, DT_STRTAB);
    /* With -fno-plt, the slot is among the data's. */
    const int64_t lists[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    for (int list = 0; symbols && names && list < 2; list++) {
        const Elf64_Rela *entries = dynamic_table(library, lists[list][0]);
        size_t count = entries ? dynamic_value(library, lists[list][1]) / sizeof *entries : 0;
        /* The data's list begins with those that name no symbol. In Python they are tens of thousands. */
        for (size_t index = lists[list][0] == DT_RELA ? dynamic_value(library, DT_RELACOUNT) : 0; index < count; index++) {
            size_t symbol = ELF64_R_SYM(entries[index].r_info);
            if (symbol && strcmp(names + symbols[symbol].st_name, wanted->name) == 0)
                wanted->done |= overwrite(library, library->dlpi_addr + entries[index].r_offset, wanted->replacement);
        }
    }
    return 1;
}

bool redirect(const void *within, const char *name, void *replacement)
{
    Redirection wanted = {(uintptr_t)within, name, replacement, false};
    dl_iterate_phdr(visit, &wanted);
    return wanted.done;
}

#else

bool redirect(const void *within, const char *name, void *replacement)
{
    (void)within, (void)name, (void)replacement;
    return false;
}

#endif
