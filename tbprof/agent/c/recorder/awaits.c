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

/* A wait that outlasts its unit, or start-up, has the default label from then on. Returns its last node. */
static Node *add_to_tree(const Await *await, int64_t now)
{
    const Account *account = await->account;
    Node *node = await->wait.node;
    int64_t since = await->wait.since, label_ended = account ? account->ended_at : 0;
    if (account && (!label_ended || label_ended > since))
        node = tree_retag(node, account->tag);
    else if (node->tag == recorder.startup_tag)
        label_ended = recorder.ready_at;
    if (label_ended > since) {
        node->times.awaiting += label_ended - since;
        since = label_ended;
        node = tree_retag(node, recorder.default_tag);
    }
    node->times.awaiting += now - since;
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

void awaits_reset(void)
{
    int64_t now = clock_ticks();
    FOR_EACH_SLOT(slot, awaits) {
        Await *await = slot->value;
        await->wait.since = await->wait.accounted_until = now;
    }
}

void awaits_forget_all(void)
{
    FOR_EACH_SLOT(slot, awaits)
        leave_account(slot->value);
    table_free(&awaits);
}
