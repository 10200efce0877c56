/* Names builtins. This runs inside a profile hook, so it must not run any Python code. */
#include "tree.h"

static PyObject *method_name(const PyMethodDef *definition, const PyTypeObject *type)
{
    return PyUnicode_FromFormat("<method '%s' of '%s' objects>", definition->ml_name, type->tp_name);
}

/* The type that defines a bound method, which may be any base of its object's type. */
static PyTypeObject *defining_type(PyCFunctionObject *method)
{
    PyObject *bases = method->m_self ? Py_TYPE(method->m_self)->tp_mro : NULL;
    for (Py_ssize_t index = 0; bases && index < PyTuple_GET_SIZE(bases); index++) {
        PyTypeObject *base = (PyTypeObject *)PyTuple_GET_ITEM(bases, index);
#if PY_VERSION_HEX >= 0x030C0000
        PyObject *members = PyType_GetDict(base);
#else
        PyObject *members = Py_XNewRef(base->tp_dict);
#endif
        PyObject *member = members ? PyDict_GetItemString(members, method->m_ml->ml_name) : NULL;
        Py_XDECREF(members);
        if (member && Py_IS_TYPE(member, &PyMethodDescr_Type) && ((PyMethodDescrObject *)member)->d_method == method->m_ml)
            return PyDescr_TYPE(member);
    }
    return NULL;
}

static PyObject *spell(PyObject *callable)
{
    if (Py_IS_TYPE(callable, &PyMethodDescr_Type))
        return method_name(((PyMethodDescrObject *)callable)->d_method, PyDescr_TYPE(callable));
    PyCFunctionObject *function = (PyCFunctionObject *)callable;
    const char *name = function->m_ml->ml_name;
    PyTypeObject *type = defining_type(function);
    if (type)
        return method_name(function->m_ml, type);
    if (strcmp(name, "__new__") == 0)
        return PyUnicode_FromString("<built-in method __new__ of type object>");
    if (function->m_module && PyUnicode_Check(function->m_module))
        return PyUnicode_FromFormat("<built-in method %U.%s>", function->m_module, name);
    return PyUnicode_FromFormat("<built-in method %s>", name);
}

PyObject *builtin_name(PyObject *callable)
{
    PyObject *name = spell(callable);
    if (name)
        PyUnicode_InternInPlace(&name);
    return name;
}
