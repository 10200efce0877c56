#include "recorder/wrappers.h"

#include <opcode.h>

#include "internals.h"

#define TAKES_ANYTHING (CO_VARARGS | CO_VARKEYWORDS)

int passing_line(PyCodeObject *code)
{
    /* A method that calls one of its own name overrides it, and is the place to change what that does. */
    if ((code->co_flags & TAKES_ANYTHING) != TAKES_ANYTHING || PySequence_Contains(code->co_names, code->co_name))
        return 0;
    PyObject *bytecode = plain_bytecode(code);
    int line = 0;
    for (int offset = 0; bytecode && offset < PyBytes_GET_SIZE(bytecode); offset += 2) {
        if ((unsigned char)PyBytes_AS_STRING(bytecode)[offset] == CALL_FUNCTION_EX)
            line = PyCode_Addr2Line(code, offset) - code->co_firstlineno + 1;
    }
    Py_XDECREF(bytecode);
    PyErr_Clear();
    return line > 0 ? line : 0;
}
