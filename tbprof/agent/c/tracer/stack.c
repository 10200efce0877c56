#include "tracer/stack.h"

Tracer tracer;

bool stack_grow(Stack *stack)
{
    size_t depth = (size_t)(stack->top - stack->calls), capacity = (size_t)(stack->end - stack->calls);
    Call *calls = enlarge(stack->calls, &capacity, sizeof(Call));
    if (!calls)
        return false;
    stack->calls = calls;
    stack->top = calls + depth;
    stack->end = calls + capacity;
    return true;
}

void stack_place(Call *call)
{
    const Call *caller = call - 1;
    Node *parent = caller->context;
    Node *node = call->visible && parent != &sink ? tree_find(parent, call->function, call->tag) : NULL;
    if (node) {
        call->charged = call->context = node;
        parent->next_recent_callee = parent->recent_callee;
        parent->recent_callee = node;
    } else if (!call->visible) {
        call->charged = &sink;
        call->context = parent;
    } else {
        /* The tree is full. The time of this call and all below it goes to the last caller that fitted. */
        call->charged = caller->charged;
        call->context = &sink;
    }
}

Node *stack_node(Stack *stack)
{
    Call *call = stack->top;
    while (!call->charged)
        call--;
    while (call < stack->top)
        stack_place(++call);
    return call->charged;
}
