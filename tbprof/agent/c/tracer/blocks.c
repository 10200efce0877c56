/* The tracer reads the label as a call begins. A `with` block begins and ends in the middle of a call, so that call is
 * ended, and resumed under the new label. It is still counted once, where it began. */
#include "tracer/blocks.h"

#include "tracer/hooks.h"

static void resume_call(Stack *stack, const Call *call, Label label)
{
    if (call->tag == recorder.profiler_tag)
        label.tag = call->tag;
    if (push(stack, call->function, call->code, KIND_RESUMPTION, label)) {
        stack->top->kind = call->kind;
        stack->top->counted = false;
        stack->top->passed_frame = call->passed_frame;
    }
}

/* The calls above `base` go on under `label`. `untraced`, if not NULL, is running below them and began unheard. */
static PyObject *resume_above(Stack *stack, const Call *base, PyCodeObject *untraced, PyObject *label)
{
    size_t count = (size_t)(stack->top - base);
    Call *calls = allocate(count * sizeof(Call) + 1);
    if (!calls)
        return PyErr_NoMemory();
    memcpy(calls, base + 1, count * sizeof(Call));
    charge(stack, NO_CALL);
    for (size_t index = 0; index < count; index++)
        pop(stack);
    Label new = label_of(label, &stack->top->account);
    if (untraced)
        resume_call(stack, &(Call){untraced, function_of_code(untraced), .tag = new.tag, .kind = KIND_PYTHON}, new);
    for (size_t index = 0; index < count; index++)
        resume_call(stack, &calls[index], new);
    PyMem_RawFree(calls);
    resume_clock(stack);
    Py_RETURN_NONE;
}

static PyObject *enter_block(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyCodeObject *code;
    PyObject *label;
    if (!PyArg_ParseTuple(args, "O!O", &PyCode_Type, &code, &label))
        return NULL;
    Stack *stack = current_stack();
    if (!stack)
        Py_RETURN_NONE;
    const Call *call = stack->top;
    while (call > stack->calls && !call->visible)
        call--;
    return call->code == code ? resume_above(stack, call - 1, NULL, label) : resume_above(stack, call, code, label);
}

static PyObject *leave_block(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *account, *label;
    if (!PyArg_ParseTuple(args, "OO", &account, &label))
        return NULL;
    Stack *stack = current_stack();
    for (const Call *call = stack ? stack->calls : NULL; stack && call < stack->top; call++)
        if ((PyObject *)call[1].account == account)
            return resume_above(stack, call, NULL, label);
    Py_RETURN_NONE;
}

static PyObject *row_of(PyObject *Py_UNUSED(module), PyObject *callee)
{
    const PyMethodDef *definition = definition_of(callee);
    const Function *function = NULL;
    if (PyCode_Check(callee))
        function = known_function((PyCodeObject *)callee);
    else if (definition)
        function = table_get(&builtin_functions, (uintptr_t)definition, builtin_detail(callee, definition));
    return function ? Py_BuildValue("OOi", function->name, function->path, function->line) : Py_NewRef(Py_None);
}

static PyMethodDef methods[] = {
    {"enter_block", enter_block, METH_VARARGS, "enter_block(code, label): the program's latest call goes on under label."},
    {"leave_block", leave_block, METH_VARARGS, "leave_block(account, label): so do this thread's calls for the account."},
    {"row_of", row_of, METH_O, "row_of(code or builtin) -> (name, path, line), or None if it has never been traced."},
    {NULL, NULL, 0, NULL},
};

int blocks_add_to(PyObject *module)
{
    return PyModule_AddFunctions(module, methods);
}
