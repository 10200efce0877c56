#include "recorder/names.h"

bool ends_with(PyObject *text, const char *ending)
{
    Py_ssize_t length = (Py_ssize_t)strlen(ending), start = PyUnicode_GET_LENGTH(text) - length;
    for (Py_ssize_t index = 0; start >= 0 && index < length; index++)
        if (PyUnicode_READ_CHAR(text, start + index) != (Py_UCS4)ending[index])
            return false;
    return start >= 0;
}

PyObject *numbered(PyObject *name, long ordinal)
{
    return ordinal > 1 ? PyUnicode_FromFormat("%U#%ld", name, ordinal) : Py_NewRef(name);
}

PyObject *plain_name(PyCodeObject *code)
{
    return PyUnicode_FromObject(fullest_name(code));
}

static bool is_named(PyCodeObject *code, const char *name)
{
    return PyUnicode_CompareWithASCIIString(code->co_name, name) == 0;
}

PyObject *nested_name(PyCodeObject *outer, PyObject *outer_name, PyCodeObject *code)
{
    if (is_named(outer, "<module>"))
        return plain_name(code);
    bool comprehension = ends_with(outer->co_name, ">") && !is_named(outer, "<lambda>");
    bool has_locals = outer->co_flags & CO_OPTIMIZED && !comprehension;
    return PyUnicode_FromFormat("%U.%s%U", outer_name, has_locals ? "<locals>." : "", code->co_name);
}

bool lacks_a_file(PyObject *path)
{
    bool frozen = PyUnicode_IS_COMPACT_ASCII(path) && strncmp(PyUnicode_DATA(path), "<frozen ", 8) == 0;
    return ends_with(path, ">") && !frozen;
}

bool is_generated(PyCodeObject *code)
{
    return code->co_flags & CO_OPTIMIZED && lacks_a_file(code->co_filename);
}

typedef bool (*Test)(PyObject *member, const void *wanted);

/* The first class in `type`'s order that has a member which passes the test, and that member's name. */
static PyTypeObject *find_member(PyTypeObject *type, Test test, const void *wanted, PyObject **name)
{
    for (Py_ssize_t index = 0; type->tp_mro && index < PyTuple_GET_SIZE(type->tp_mro); index++) {
        PyTypeObject *base = (PyTypeObject *)PyTuple_GET_ITEM(type->tp_mro, index);
        PyObject *members = members_of(base), *member;
        for (Py_ssize_t position = 0; members && PyDict_Next(members, &position, name, &member);)
            if (PyUnicode_Check(*name) && test(member, wanted))
                return base;
    }
    return NULL;
}

static bool has_code(PyObject *member, const void *code)
{
    if (!Py_IS_TYPE(member, &PyStaticMethod_Type) && !Py_IS_TYPE(member, &PyClassMethod_Type))
        return PyFunction_Check(member) && PyFunction_GET_CODE(member) == code;
    PyObject *function = PyObject_GetAttrString(member, "__func__");
    bool found = function && PyFunction_Check(function) && PyFunction_GET_CODE(function) == code;
    Py_XDECREF(function);
    return found;
}

PyObject *name_in(PyTypeObject *type, PyCodeObject *code)
{
    PyObject *member, *name = NULL;
    PyTypeObject *owner = type ? find_member(type, has_code, code, &member) : NULL;
    if (owner && owner->tp_flags & Py_TPFLAGS_HEAPTYPE)
        name = PyUnicode_FromFormat("%U.%U", ((PyHeapTypeObject *)owner)->ht_qualname, member);
    PyErr_Clear();
    return name;
}

PyObject *name_in_class(PyCodeObject *code)
{
    PyFrameObject *frame = code->co_argcount ? PyEval_GetFrame() : NULL;
    PyObject *self = frame && code_of(frame) == code ? first_argument(frame) : NULL;
    PyObject *name = name_in(!self ? NULL : PyType_Check(self) ? (PyTypeObject *)self : Py_TYPE(self), code);
    Py_XDECREF(self);
    return name;
}

static bool has_definition(PyObject *member, const void *definition)
{
    bool describes = Py_IS_TYPE(member, &PyMethodDescr_Type) || Py_IS_TYPE(member, &PyClassMethodDescr_Type);
    return describes && ((PyMethodDescrObject *)member)->d_method == definition;
}

static PyObject *method_name(const PyMethodDef *definition, const PyTypeObject *type)
{
    return PyUnicode_FromFormat("<method '%s' of '%s' objects>", definition->ml_name, type->tp_name);
}

PyObject *builtin_name(PyObject *callable)
{
    if (Py_IS_TYPE(callable, &PyMethodDescr_Type))
        return method_name(((PyMethodDescrObject *)callable)->d_method, PyDescr_TYPE(callable));
    PyCFunctionObject *function = (PyCFunctionObject *)callable;
    PyMethodDef *definition = function->m_ml;
    PyObject *self = function->m_self, *member;
    PyTypeObject *owner = self ? find_member(Py_TYPE(self), has_definition, definition, &member) : NULL;
    if (owner)
        return method_name(definition, owner);
    if (self && PyType_Check(self)) {
        owner = find_member((PyTypeObject *)self, has_definition, definition, &member);
        return PyUnicode_FromFormat("<built-in method %s.%s>", (owner ? owner : (PyTypeObject *)self)->tp_name,
                                    definition->ml_name);
    }
    if (function->m_module && PyUnicode_Check(function->m_module))
        return PyUnicode_FromFormat("<built-in method %U.%s>", function->m_module, definition->ml_name);
    return PyUnicode_FromFormat("<built-in method %s>", definition->ml_name);
}
