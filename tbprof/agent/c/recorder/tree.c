#include "recorder/tree.h"

/* Past this depth, recursion reuses nodes instead of adding one for each level. */
#define FOLDING_DEPTH 512
#define FOLDING_REACH 128
/* Room beyond the cap, for roots and for the nodes that count the calls which did not fit. */
#define RESERVE 65536

Node *nodes;
size_t node_count;
PyObject *roles;
bool tree_is_full;
Node sink = {.recent_callee = &sink, .next_recent_callee = &sink, .number = -1, .site_lead = INT64_MAX};

/* A link usually leads to a child. In deep recursion it leads back to an ancestor. */
typedef struct {
    const Node *from;
    Node *to;
} Link;

static Link *links;
static size_t link_count, link_mask, link_cap;

static Link *slot_for(Link *table, size_t mask, const Node *from, Function *function, int32_t tag)
{
    uint64_t mixed = ((uintptr_t)from * UINT64_C(0x9E3779B97F4A7C15) ^ (uintptr_t)function) + (uint32_t)tag;
    for (size_t index = (size_t)(mixed * UINT64_C(0xD6E8FEB86659FD93) >> 32);; index++) {
        Link *link = &table[index & mask];
        if (!link->to || (link->from == from && link->to->function == function && link->to->tag == tag))
            return link;
    }
}

static bool resize_links(size_t size)
{
    Link *table = allocate(size * sizeof(Link));
    if (!table)
        return false;
    for (size_t index = 0; links && index <= link_mask; index++) {
        Link link = links[index];
        if (link.to)
            *slot_for(table, size - 1, link.from, link.to->function, link.to->tag) = link;
    }
    PyMem_RawFree(links);
    links = table;
    link_mask = size - 1;
    return true;
}

bool tree_start(size_t cap)
{
    link_cap = cap;
    /* The system hands over these pages only as they are touched, and nodes never move. */
    nodes = PyMem_RawCalloc(cap + RESERVE, sizeof(Node));
    if (!roles)
        roles = PyList_New(0);
    return nodes && roles && resize_links(4096);
}

void tree_free(void)
{
    PyMem_RawFree(nodes);
    PyMem_RawFree(links);
    nodes = NULL;
    links = NULL;
    node_count = link_count = 0;
    tree_is_full = false;
    sink.recent_callee = sink.next_recent_callee = &sink;
}

/* An ancestor that was called by the same function, and was itself a recursive call. Reusing it keeps every count,
   edge and primitive count. */
static Node *recursive_ancestor(Node *parent, Function *function, int32_t tag)
{
    Node *candidate = NULL;
    for (Node *node = parent; node->parent && parent->depth - node->depth < FOLDING_REACH; node = node->parent) {
        if (node->function != function || node->tag != tag)
            continue;
        if (candidate)
            return candidate;
        if (node->parent->function == parent->function)
            candidate = node;
    }
    return NULL;
}

static Node *new_node(Node *parent, Function *function, int32_t tag)
{
    Node *node = &nodes[node_count++];
    *node = (Node){.function = function, .tag = tag, .parent = parent, .number = -1};
    node->depth = parent ? parent->depth + 1 : 0;
    node->role = parent ? parent->role : (uint16_t)tag;
    node->recent_callee = node->next_recent_callee = &sink;
    return node;
}

static Node *find(Node *parent, Function *function, int32_t tag, size_t cap)
{
    Link *link = slot_for(links, link_mask, parent, function, tag);
    if (link->to)
        return link->to;
    tree_is_full |= link_count >= cap;
    if (link_count >= cap || (link_count * 2 > link_mask && !resize_links((link_mask + 1) * 2)))
        return NULL;
    Node *node = parent && parent->depth >= FOLDING_DEPTH ? recursive_ancestor(parent, function, tag) : NULL;
    if (!node)
        node = new_node(parent, function, tag);
    *slot_for(links, link_mask, parent, function, tag) = (Link){parent, node};
    link_count++;
    return node;
}

Node *tree_find(Node *parent, Function *function, int32_t tag)
{
    return find(parent, function, tag, link_cap);
}

Node *tree_root(PyObject *role)
{
    Py_ssize_t index = 0;
    while (index < PyList_GET_SIZE(roles) && PyUnicode_Compare(PyList_GET_ITEM(roles, index), role) != 0)
        index++;
    if (index == PyList_GET_SIZE(roles) && PyList_Append(roles, role) < 0)
        return NULL;
    return find(NULL, NULL, (int32_t)index, link_cap + RESERVE);
}

void tree_count_past_cap(Node *root, Function *function, int32_t tag)
{
    /* Some of the reserve stays free for roots. */
    Node *node = find(root, function, tag, link_cap + RESERVE - 1024);
    if (node)
        node->calls++;
}

Node **tree_path(Node *node)
{
    Node **path = allocate(((size_t)node->depth + 1) * sizeof(Node *));
    for (; path && node; node = node->parent)
        path[node->depth] = node;
    return path;
}

Node *tree_retag(Node *node, int32_t tag)
{
    Node **path = node->tag == tag || !node->parent ? NULL : tree_path(node), *copy = path ? path[0] : NULL;
    for (int32_t depth = 1; copy && depth <= node->depth; depth++)
        copy = tree_find(copy, path[depth]->function, path[depth]->tag == node->tag ? tag : path[depth]->tag);
    PyMem_RawFree(path);
    return copy ? copy : node;
}

void tree_reset(void)
{
    for (Node *node = nodes; node < nodes + node_count; node++) {
        node->calls = node->resumptions = node->site_lead = node->line_lead = 0;
        node->times = (Times){0};
        node->has_new_site = false;
        node->number = -1;
    }
    tree_is_full = false;
}
