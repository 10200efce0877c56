/* What the hooks report: calls that begin and end. The inline functions here are the tracer's hot path. */
#pragma once

#include "recorder/accounts.h"
#include "tracer/gaps.h"
#include "recorder/steps.h"
#include "yappi/feed.h"

/* Give the call its node, and count it there. */
void count_in_tree(Stack *stack, Call *call);
Function *meet_code(Stack *stack, PyCodeObject *code);
Function *meet_builtin(Stack *stack, PyObject *callable, const PyMethodDef *definition);
/* Pop the calls whose ends went unreported, down to that of `code`. False if it began before tracing did. */
bool unwind_to(Stack *stack, const PyCodeObject *code);

static inline bool has_own_node(const Call *call)
{
    return call->visible && call->charged == call->context && call->charged != &sink;
}

typedef struct {
    int32_t tag;
    Account *account;
} Label;

static inline Label current_label(const Stack *stack)
{
    static PyObject *last_object;
    static int32_t last_tag;
    PyObject *object = NULL;
    if (unlikely(PyContextVar_Get(tracer.label_variable, Py_None, &object) < 0)) {
        PyErr_Clear();
        object = Py_NewRef(Py_None);
    }
    Py_DECREF(object); /* the context keeps it alive */
    if (object == Py_None)
        return (Label){tracer.default_tag, NULL};
    if (Py_IS_TYPE(object, &AccountType)) {
        Account *account = (Account *)object;
        return (Label){account->ended_at ? tracer.default_tag : account->tag, account};
    }
    if (unlikely(object != last_object)) {
        Py_XSETREF(last_object, Py_NewRef(object));
        last_tag = PyLong_CheckExact(object) ? (int32_t)PyLong_AsUnsignedLongMask(object) : 0;
    }
    /* The profiler's work in the middle of a unit is a cost of that unit. */
    return (Label){last_tag, last_tag == tracer.profiler_tag ? stack->top->account : NULL};
}

/* Charge the gap first. False if there was no memory. */
static inline bool push(Stack *stack, Function *function, const PyCodeObject *code, Kind kind, Label label)
{
    if (unlikely(stack->top + 1 == stack->end) && !stack_grow(stack))
        return false;
    bool visible = label.tag != tracer.profiler_tag && !(function->flags & IS_PROFILER);
    /* yappi's profiles have always counted a plain generator at each resumption. */
    bool counted = kind != KIND_RESUMPTION || (tracer.feeds_yappi && function->flags & IS_GENERATOR);
    if (tracer.feeds_yappi && visible)
        feed_enter(stack, function, label.tag);
    Call *caller = stack->top, *call = ++stack->top;
    *call = (Call){code, function, .account = label.account, label.tag, kind, visible, counted};
    if (unlikely(label.account != caller->account)) {
        Py_XINCREF(label.account);
        account_switch(stack, label.account);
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
        if (unlikely(function->flags & IS_COROUTINE) && !stack->step.running)
            step_begin(stack);
    }
    return true;
}

static inline void pop(Stack *stack)
{
    Call *call = stack->top;
    if (tracer.feeds_yappi && call->visible)
        feed_leave(stack, call->counted);
    if (unlikely(call->begins_step))
        step_end(stack);
    stack->top--;
    if (unlikely(call->account != stack->top->account)) {
        account_switch(stack, stack->top->account);
        Py_XDECREF(call->account);
    }
}

static inline bool enter_python(Stack *stack, PyCodeObject *code, Kind kind)
{
    charge(stack, costs.outside[kind]);
    Function *function = known_function(code);
    return push(stack, likely(function) ? function : meet_code(stack, code), code, kind, current_label(stack));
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
    charge(stack, costs.outside[likely(function) ? function->kind : KIND_BUILTIN]);
    if (unlikely(!function))
        function = meet_builtin(stack, callable, definition);
    push(stack, function, NULL, function->kind, current_label(stack));
}

/* Callables that get no row report their end too. They were never pushed, so a Python call is on top then. */
static inline void leave_builtin(Stack *stack)
{
    if (!stack->top->code && stack->top > stack->calls) {
        charge(stack, costs.inside[stack->top->kind]);
        if (stack->top->visible)
            stack->just_suspended = NULL;
        pop(stack);
    } else if (stack->top->visible) {
        stack->debt += costs.outside[KIND_UNLISTED];
    }
}
