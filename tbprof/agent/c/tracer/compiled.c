#include "tracer/compiled.h"

#if HAS_MONITORING

#include <dlfcn.h>

/* The standard library's callable objects, such as partial and itemgetter, only pass calls on. */
static bool is_in_an_extension(void *address)
{
    static Table known;
    static char yes, no;
    char *answer = table_get(&known, (uintptr_t)address, 0);
    if (unlikely(!answer)) {
        Dl_info interpreter, library;
        bool outside = dladdr((void *)PyVectorcall_Call, &interpreter) && dladdr(address, &library) &&
                       library.dli_fbase != interpreter.dli_fbase &&
                       (!strstr(library.dli_fname, "/lib-dynload/") || strstr(library.dli_fname, "/_ctypes."));
        table_add(&known, (uintptr_t)address, 0, answer = outside ? &yes : &no);
    }
    return answer == &yes;
}

bool is_compiled(PyObject *callable)
{
    ternaryfunc call = Py_TYPE(callable)->tp_call;
    if (call == PyType_Type.tp_call) {
        PyTypeObject *type = (PyTypeObject *)callable;
        return is_in_an_extension((void *)type->tp_new) || is_in_an_extension((void *)type->tp_init);
    }
    return is_in_an_extension(call == PyVectorcall_Call ? (void *)PyVectorcall_Function(callable) : (void *)call);
}

/* An attribute that is text, unless a property of the program's would have to compute it. */
static PyObject *text_attribute(PyObject *object, PyObject *name)
{
    PyObject *descriptor = find_in_type(Py_TYPE(object), name);
    if (descriptor && Py_TYPE(descriptor)->tp_descr_get && !Py_IS_TYPE(descriptor, &PyGetSetDescr_Type) &&
        !Py_IS_TYPE(descriptor, &PyMemberDescr_Type))
        return NULL;
    PyObject *text = (PyType_Check(object) ? PyType_Type.tp_getattro : PyObject_GenericGetAttr)(object, name);
    if (!text)
        PyErr_Clear();
    else if (!PyUnicode_CheckExact(text))
        Py_CLEAR(text);
    return text;
}

static PyObject *spell(PyObject *module, PyObject *name)
{
    return module ? PyUnicode_FromFormat("<compiled %U.%U>", module, name) : PyUnicode_FromFormat("<compiled %U>", name);
}

Function *function_of_callable(PyObject *callable)
{
    static PyObject *known, *module_key, *qualified_key, *name_key;
    if (!known) {
        module_key = PyUnicode_InternFromString("__module__");
        qualified_key = PyUnicode_InternFromString("__qualname__");
        name_key = PyUnicode_InternFromString("__name__");
        if (!(module_key && qualified_key && name_key && (known = PyDict_New())))
            return function_of_compiled(NULL);
    }
    PyObject *module = text_attribute(callable, module_key), *name = text_attribute(callable, qualified_key);
    if (!name && !(name = text_attribute(callable, name_key)))
        name = PyType_GetQualName(Py_TYPE(callable));
    PyObject *key = name ? PyTuple_Pack(2, module ? module : Py_None, name) : NULL;
    PyObject *address = key ? PyDict_GetItem(known, key) : NULL;
    Function *function = address ? PyLong_AsVoidPtr(address) : function_of_compiled(key ? spell(module, name) : NULL);
    if (key && !address) {
        if (!(address = PyLong_FromVoidPtr(function)) || PyDict_SetItem(known, key, address) < 0)
            PyErr_Clear();
        Py_XDECREF(address);
    }
    Py_XDECREF(key);
    Py_XDECREF(module);
    Py_XDECREF(name);
    return function;
}

#endif
