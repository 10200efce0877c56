#include "sampler/callees.h"

#include "common/peek.h"

enum { FORWARD_JUMP = 'j', ABSOLUTE_JUMP = 'a', CALL = 'c', PRECALL = 'p', WITH = 'w', EXTENDED_ARGUMENT = 'e', INLINE_CACHE = '_' };

static char kinds[256];
static Function *entering;

bool callees_start(PyObject *letters)
{
    if (!PyBytes_Check(letters) || PyBytes_GET_SIZE(letters) != sizeof kinds)
        return PyErr_Format(PyExc_ValueError, "give a letter for each opcode");
    memcpy(kinds, PyBytes_AS_STRING(letters), sizeof kinds);
    entering = function_of_compiled(PyUnicode_FromString("(waiting: __enter__)"));
    return true;
}

static size_t read_number(const unsigned char **at, const unsigned char *end)
{
    size_t number = 0;
    for (bool more = true; more && *at < end; more = *(*at)++ & 64)
        number = number << 6 | (**at & 63);
    return number;
}

/* `depths` holds one more than each depth, so that 0 means unknown. */
static void note_handlers(PyObject *table, int *depths, size_t count)
{
    const unsigned char *at = (unsigned char *)PyBytes_AS_STRING(table), *end = at + PyBytes_GET_SIZE(table);
    while (at < end) {
        read_number(&at, end); /* the start */
        read_number(&at, end); /* the length */
        size_t handler = read_number(&at, end), depth_and_flag = read_number(&at, end);
        if (handler < count)
            depths[handler] = (int)((depth_and_flag >> 1) + (depth_and_flag & 1) + 1) + 1;
    }
}

static int after(int depth, int opcode, int argument, bool jumps)
{
    int effect = PyCompile_OpcodeStackEffectWithJump(opcode, argument, jumps);
    /* A generator begins by popping a value that nothing has pushed. */
    return effect == PY_INVALID_STACK_EFFECT ? depth : depth + effect < 0 ? 0 : depth + effect;
}

/* One pass is enough: what follows a return or a jump is reached by a forward jump, or is a handler. */
static int slot_at(const unsigned char *units, int *depths, size_t count, size_t wanted)
{
    int depth = 0, argument = 0;
    for (size_t index = 0, next; index < count; index = next) {
        int opcode = units[2 * index], kind = kinds[opcode];
        for (next = index + 1; next < count && kinds[units[2 * next]] == INLINE_CACHE;)
            next++;
        argument = (int)((unsigned)argument << 8 | units[2 * index + 1]);
        depth = depths[index] ? depths[index] - 1 : depth;
        size_t target = (size_t)argument + (kind == FORWARD_JUMP ? next : 0);
        if ((kind == FORWARD_JUMP || kind == ABSOLUTE_JUMP) && target < count)
            depths[target] = after(depth, opcode, argument, true) + 1;
        depth = after(depth, opcode, argument, false);
        /* A call leaves its result where its callable was. */
        if (wanted < next) {
            int slot = kind == CALL ? depth - 1 : kind == PRECALL ? depth - 2 : CALLS_NOTHING;
            return kind == WITH ? ENTERS_BLOCK : slot >= 0 && slot < MOST_OPERANDS - 1 ? slot : CALLS_NOTHING;
        }
        argument = kind == EXTENDED_ARGUMENT ? argument : 0;
    }
    return CALLS_NOTHING;
}

void callee_find_slot(Place *place, PyCodeObject *code)
{
    PyObject *bytecode = plain_bytecode(code), *table = exception_table(code);
    size_t count = bytecode ? (size_t)PyBytes_GET_SIZE(bytecode) / 2 : 0;
    int *depths = table && count ? allocate(count * sizeof(int)) : NULL;
    place->slot = CALLS_NOTHING;
    if (depths) {
        note_handlers(table, depths, count);
        place->slot = slot_at((unsigned char *)PyBytes_AS_STRING(bytecode), depths, count, (size_t)place->offset / 2);
    }
    PyMem_RawFree(depths);
    Py_XDECREF(bytecode);
    Py_XDECREF(table);
    PyErr_Clear();
}

const void *lasting_form(const void *address)
{
    PyObject head;
    if (!address || !peek_object(&head, address, sizeof head) || !looks_alive(&head) ||
        (head.ob_type != &PyCFunction_Type && head.ob_type != &PyCMethod_Type))
        return address;
    const PyCFunctionObject *method = address;
    PyObject *order = method->m_self && !PyModule_CheckExact(method->m_self) ? Py_TYPE(method->m_self)->tp_mro : NULL;
    for (Py_ssize_t index = 0; order && index < PyTuple_GET_SIZE(order); index++) {
        PyObject *members = ((PyTypeObject *)PyTuple_GET_ITEM(order, index))->tp_dict, *member;
        for (Py_ssize_t position = 0; members && PyDict_Next(members, &position, NULL, &member);)
            if (Py_IS_TYPE(member, &PyMethodDescr_Type) && ((PyMethodDescrObject *)member)->d_method == method->m_ml)
                return member;
    }
    return address;
}

Function *callee_at(const void *address, bool *lasts)
{
    PyObject head;
    if (!peek_object(&head, address, sizeof head) || !looks_alive(&head))
        return NULL;
    bool is_function = head.ob_type == &PyCFunction_Type || head.ob_type == &PyCMethod_Type;
    if (!is_function && head.ob_type != &PyMethodDescr_Type)
        return NULL;
    PyObject *callable = (PyObject *)address, *self = is_function ? ((PyCFunctionObject *)callable)->m_self : NULL;
    const PyMethodDef *definition = is_function ? ((PyCFunctionObject *)callable)->m_ml : ((PyMethodDescrObject *)callable)->d_method;
    *lasts = !self || PyModule_Check(self);
    uintptr_t detail = builtin_detail(callable, definition);
    Function *function = table_get(&builtin_functions, (uintptr_t)definition, detail);
    return function ? function : function_of_new_builtin(callable, definition, detail);
}

Function *callee_of_block(void)
{
    return entering;
}
