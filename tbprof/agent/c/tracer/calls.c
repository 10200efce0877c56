#include "tracer/calls.h"

void count_in_tree(Stack *stack, Call *call)
{
    size_t known = node_count;
    stack_place(call);
    if (has_own_node(call))
        ++*(call->counted ? &call->charged->calls : &call->charged->resumptions);
    else if (call->visible && call->counted)
        tree_count_past_cap(stack->calls[0].context, call->function, call->tag);
    /* Making a node costs far more than the calibrated event does. */
    if (node_count != known)
        resume_clock(stack);
    else if (call->visible)
        stack->due.traced += costs.outside[KIND_SEARCH].traced;
}

Function *meet_code(Stack *stack, PyCodeObject *code)
{
    Function *function = function_of_new_code(code);
    resume_clock(stack);
    return function;
}

Function *meet_builtin(Stack *stack, PyObject *callable, const PyMethodDef *definition)
{
    Function *function = function_of_new_builtin(callable, definition, builtin_detail(callable, definition));
    resume_clock(stack);
    return function;
}

bool unwind_to(Stack *stack, const PyCodeObject *code)
{
    Call *call = stack->top;
    while (call > stack->calls && call->code != code)
        call--;
    if (call == stack->calls)
        return false;
    charge(stack, NO_CALL);
    while (stack->top > call)
        pop(stack);
    return true;
}

static bool is_relabelled(const Call *call, const Account *account, int32_t old)
{
    return call->tag == old && (!account || call->account == account);
}

void relabel_calls(Stack *stack, const Account *account, int32_t old, int32_t new, bool wholly)
{
    Call *lowest = stack->calls + 1;
    while (lowest <= stack->top && !is_relabelled(lowest, account, old))
        lowest++;
    if (lowest > stack->top || old == new)
        return;
    catch_up(stack);
    for (Call *call = stack->top; call >= lowest; call--) {
        bool moves_count = wholly && is_relabelled(call, account, old);
        if (tracer.feeds_yappi && call->visible)
            feed_leave(stack, call->counted && !moves_count);
        call->counted &= moves_count && (tracer.feeds_yappi || has_own_node(call));
        if (call->counted && !tracer.feeds_yappi) {
            call->charged->calls--;
            call->charged->resumptions++;
        }
    }
    for (Call *call = lowest; call <= stack->top; call++) {
        if (is_relabelled(call, account, old))
            call->tag = new;
        call->charged = NULL;
        if (!tracer.feeds_yappi)
            count_in_tree(stack, call);
        else if (call->visible)
            feed_enter(stack, call->function, call->tag);
    }
}
