#include "tree.h"

/* Past this depth, recursion reuses nodes instead of adding one for each level. */
#define FOLDING_DEPTH 512
#define FOLDING_REACH 128
/* Room beyond the cap, for roots and for the nodes that count the calls which did not fit. */
#define RESERVE 65536

Node *nodes;
size_t node_count;
int32_t nodes_written;
int64_t calls_past_cap;
Node sink = {.recent_callee = &sink, .next_recent_callee = &sink, .number = -1};

/* A link usually leads to a child. In deep recursion it leads back to an ancestor. */
typedef struct {
    const Node *from;
    Node *to;
} Link;

static Link *links;
static size_t link_count, link_mask, link_cap;

static Link *slot_for(Link *table, size_t mask, const Node *from, Key key, int32_t tag)
{
    uint64_t mixed = ((uintptr_t)from * UINT64_C(0x9E3779B97F4A7C15) ^ key) + (uint32_t)tag;
    for (size_t index = (size_t)(mixed * UINT64_C(0xD6E8FEB86659FD93) >> 32);; index++) {
        Link *link = &table[index & mask];
        if (!link->to || (link->from == from && link->to->key == key && link->to->tag == tag))
            return link;
    }
}

static bool resize_links(size_t size)
{
    Link *table = PyMem_RawCalloc(size, sizeof(Link));
    if (!table)
        return false;
    for (size_t index = 0; links && index <= link_mask; index++) {
        Link link = links[index];
        if (link.to)
            *slot_for(table, size - 1, link.from, link.to->key, link.to->tag) = link;
    }
    PyMem_RawFree(links);
    links = table;
    link_mask = size - 1;
    return true;
}

bool tree_start(size_t cap)
{
    if (nodes)
        return true;
    link_cap = cap;
    /* The system hands over these pages only as they are touched, and nodes never move. */
    nodes = PyMem_RawCalloc(cap + RESERVE, sizeof(Node));
    return nodes && resize_links(4096);
}

/* An ancestor that was called by the same function, and was itself a recursive call. Reusing it keeps every count,
   edge and primitive count. */
static Node *recursive_ancestor(Node *parent, Key key, int32_t tag)
{
    Node *candidate = NULL;
    for (Node *node = parent; node->parent && parent->depth - node->depth < FOLDING_REACH; node = node->parent) {
        if (node->key != key || node->tag != tag)
            continue;
        if (candidate)
            return candidate;
        if (node->parent->key == parent->key)
            candidate = node;
    }
    return NULL;
}

static Node *new_node(Node *parent, Key key, int32_t tag, PyObject *callable)
{
    /* The node owns its code object, so no other code can come to have the same key. */
    PyObject *function = KEY_IS_BUILTIN(key) ? builtin_name(callable) : Py_NewRef(callable);
    if (!function) {
        PyErr_Clear();
        return NULL;
    }
    Node *node = &nodes[node_count++];
    *node = (Node){.key = key, .tag = tag, .parent = parent, .function = function, .number = -1};
    node->depth = parent ? parent->depth + 1 : 0;
    node->recent_callee = node->next_recent_callee = &sink;
    return node;
}

static Node *find(Node *parent, Key key, int32_t tag, PyObject *callable, size_t cap)
{
    Link *link = slot_for(links, link_mask, parent, key, tag);
    if (link->to)
        return link->to;
    if (link_count >= cap || (link_count * 2 > link_mask && !resize_links((link_mask + 1) * 2)))
        return NULL;
    Node *node = parent && parent->depth >= FOLDING_DEPTH ? recursive_ancestor(parent, key, tag) : NULL;
    if (!node)
        node = new_node(parent, key, tag, callable);
    if (node) {
        *slot_for(links, link_mask, parent, key, tag) = (Link){parent, node};
        link_count++;
    }
    return node;
}

Node *tree_find(Node *parent, Key key, int32_t tag, PyObject *callable)
{
    return find(parent, key, tag, callable, link_cap);
}

Node *tree_root(PyObject *role)
{
    return find(NULL, (Key)role, 0, role, link_cap + RESERVE);
}

void tree_count_past_cap(Node *root, Key key, int32_t tag, PyObject *callable)
{
    /* Some of the reserve stays free for roots. */
    Node *node = find(root, key, tag, callable, link_cap + RESERVE - 1024);
    calls_past_cap++;
    if (node)
        node->calls++;
}

void tree_reset(void)
{
    for (Node *node = nodes; node < nodes + node_count; node++) {
        node->calls = node->resumptions = node->wall = node->waited = node->awaiting = 0;
        node->number = -1;
    }
    nodes_written = 0;
    calls_past_cap = 0;
}
