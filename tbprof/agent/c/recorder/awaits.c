#include "recorder/awaits.h"

static Table awaits; /* by frame */

Await *await_of(const void *frame)
{
    return table_get(&awaits, (uintptr_t)frame, 0);
}

static bool is_accounted(const Await *await)
{
    return await->innermost && await->account;
}

static void leave_account(Await *await)
{
    if (is_accounted(await))
        account_close_wait(await->account, &await->wait);
    Py_XDECREF(await->account);
}

static void drop(Await *await)
{
    if (await->outer)
        await->outer->inner = NULL;
    if (await->inner)
        await->inner->outer = NULL;
    leave_account(await);
    table_remove(&awaits, (uintptr_t)await->frame, 0);
    PyMem_RawFree(await);
}

void await_forget(const void *frame)
{
    Await *await = await_of(frame);
    if (await)
        drop(await);
}

bool await_begin(Await begun)
{
    Await *await = table_get_or_add(&awaits, (uintptr_t)begun.frame, 0, sizeof(Await));
    if (!await)
        return false;
    *await = begun;
    await->in_tree_until = await->wait.since;
    Py_XINCREF(await->account);
    await->innermost = !await->inner;
    if (await->inner && !await->inner->outer)
        await->inner->outer = await;
    else
        await->inner = NULL;
    if (is_accounted(await))
        account_open_wait(await->account, &await->wait);
    return true;
}

static void add_awaiting(const Await *await, Node *node, int64_t ticks)
{
    node->times.awaiting += ticks;
    while (await->stands_for_chain && (node = node->parent)->function && node->function->flags & (IS_COROUTINE | IS_GENERATOR))
        node->times.awaiting += node->function->flags & IS_COROUTINE ? ticks : 0;
}

/* A wait that outlasts its unit, or start-up, has the default label from then on. Returns its last node. */
static Node *add_to_tree(const Await *await, int64_t now)
{
    const Account *account = await->account;
    Node *node = await->wait.node;
    int64_t since = await->in_tree_until, label_ended = account ? account->ended_at : 0;
    if (account)
        node = tree_retag(node, !label_ended || label_ended > since ? account->tag : recorder.default_tag);
    else if (node->tag == recorder.startup_tag && (label_ended = recorder.ready_at) && label_ended <= since)
        node = tree_retag(node, recorder.default_tag);
    if (label_ended > since) {
        add_awaiting(await, node, label_ended - since);
        since = label_ended;
        node = tree_retag(node, recorder.default_tag);
    }
    add_awaiting(await, node, now - since);
    return node;
}

void await_end(Await *await, int64_t now)
{
    add_to_tree(await, now);
    if (is_accounted(await)) {
        account_add_wait(await->account, &await->wait, now);
        account_settle_if_full(await->account);
    }
    drop(await);
}

Node *await_cut_short(const void *frame)
{
    Await *await = await_of(frame);
    if (!await)
        return NULL;
    Node *node = add_to_tree(await, recorder.stopped_at);
    drop(await);
    return node;
}

void awaits_catch_up(bool (*still_waits)(const Await *), size_t most)
{
    static size_t turn;
    int64_t now = recorder.running ? clock_ticks() : recorder.stopped_at;
    for (size_t index = turn, end = turn + awaits.size; index < end; index++) {
        Await *await = awaits.slots[index & (awaits.size - 1)].value;
        bool in_unit = await && await->account && !await->account->ended_at;
        if (!await || !(in_unit || most))
            continue;
        if (!in_unit && !--most)
            turn = index + 1;
        if (still_waits(await)) {
            add_to_tree(await, now);
            await->in_tree_until = now;
        }
    }
}

void awaits_reset(void)
{
    int64_t now = clock_ticks();
    FOR_EACH_SLOT(slot, awaits) {
        Await *await = slot->value;
        await->wait.since = await->wait.accounted_until = await->in_tree_until = now;
    }
}

void awaits_forget_all(void)
{
    FOR_EACH_SLOT(slot, awaits)
        leave_account(slot->value);
    table_free(&awaits);
}
