/* What the hooks report: calls that begin and end. The inline functions here are the tracer's hot path. */
#pragma once

#include "recorder/steps.h"
#include "tracer/gaps.h"
#include "tracer/to_yappi.h"

/* Give the call its node, and count it there. */
void count_in_tree(Stack *stack, Call *call);
Function *meet_code(Stack *stack, PyCodeObject *code);
Function *meet_builtin(Stack *stack, PyObject *callable, const PyMethodDef *definition);
/* Pop the calls whose ends went unreported, down to that of `code`. False if it began before tracing did. */
bool unwind_to(Stack *stack, const PyCodeObject *code);
/* A `Source`'s `relabel`. */
void relabel_calls(Stack *stack, const Account *account, int32_t old, int32_t new, bool wholly);

static inline bool has_own_node(const Call *call)
{
    return call->visible && call->charged == call->context && call->charged != &sink;
}

static inline Label label_on(const Stack *stack)
{
    return current_label(&stack->top->account);
}

static inline Kind kind_of_builtin(const Function *function)
{
    return function->flags & IS_METHOD ? KIND_METHOD : KIND_BUILTIN;
}

/* Charge the gap first. False if there was no memory. */
static inline bool push(Stack *stack, Function *function, const PyCodeObject *code, Kind kind, Label label)
{
    if (unlikely(stack->top + 1 == stack->end) && !stack_grow(stack))
        return false;
    bool visible = label.tag != recorder.profiler_tag && !(function->flags & IS_PROFILER);
    /* yappi's profiles have always counted a plain generator at each resumption. */
    bool counted = kind != KIND_RESUMPTION || (tracer.feeds_yappi && function->flags & IS_GENERATOR);
    if (tracer.feeds_yappi && visible)
        feed_enter(stack, function, label.tag);
    Call *caller = stack->top, *call = ++stack->top;
    *call = (Call){code, function, .account = label.account, label.tag, kind, visible, counted};
    if (unlikely(label.account != caller->account)) {
        Py_XINCREF(label.account);
        account_switch(&stack->lane, label.account);
    }
    if (!tracer.feeds_yappi) {
        Node *parent = caller->context, *node = parent->recent_callee;
        if (node->function != function)
            node = parent->next_recent_callee;
        if (likely(node->function == function && node->tag == label.tag)) {
            call->charged = call->context = node;
            ++*(counted ? &node->calls : &node->resumptions);
        } else {
            count_in_tree(stack, call);
        }
    }
    if (visible) {
        stack->just_suspended = NULL;
        if (unlikely(function->flags & IS_COROUTINE) && !stack->lane.step.running) {
            call->begins_step = true;
            step_begin(&stack->lane);
        }
    }
    return true;
}

static inline void pop(Stack *stack)
{
    Call *call = stack->top;
    if (tracer.feeds_yappi && call->visible)
        feed_leave(stack, call->counted);
    if (unlikely(call->begins_step))
        step_end(&stack->lane);
    stack->top--;
    if (unlikely(call->account != stack->top->account)) {
        account_switch(&stack->lane, stack->top->account);
        Py_XDECREF(call->account);
    }
}

static inline bool enter_python(Stack *stack, PyCodeObject *code, Kind kind)
{
    charge(stack, costs.outside[kind]);
    Function *function = known_function(code);
    return push(stack, likely(function) ? function : meet_code(stack, code), code, kind, label_on(stack));
}

/* Bring the call of `code` to the top, and charge it. */
static inline bool reach_python(Stack *stack, const PyCodeObject *code)
{
    if (unlikely(stack->top->code != code) && !unwind_to(stack, code))
        return false;
    charge(stack, costs.inside[stack->top->kind]);
    return true;
}

static inline void enter_builtin(Stack *stack, PyObject *callable, const PyMethodDef *definition)
{
    Function *function = table_get(&builtin_functions, (uintptr_t)definition, builtin_detail(callable, definition));
    charge(stack, costs.outside[likely(function) ? kind_of_builtin(function) : KIND_BUILTIN]);
    if (unlikely(!function))
        function = meet_builtin(stack, callable, definition);
    push(stack, function, NULL, kind_of_builtin(function), label_on(stack));
}

/* Callables that get no row report their end too. They were never pushed, so a Python call is on top then. */
static inline void leave_builtin(Stack *stack)
{
    if (!stack->top->code && stack->top > stack->calls) {
        charge(stack, costs.inside[stack->top->kind]);
        if (stack->top->visible)
            stack->just_suspended = NULL;
        pop(stack);
    } else {
        add_to_gap(stack, KIND_UNLISTED);
    }
}
