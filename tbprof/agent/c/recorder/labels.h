/* What running code is for. Python keeps that in a context variable, as a tag or as an account. */
#pragma once

#include "recorder/accounts.h"

typedef struct {
    int32_t tag;
    Account *account; /* borrowed. NULL outside units of work */
} Label;

static inline Label label_of_account(Account *account)
{
    return (Label){account->ended_at ? recorder.default_tag : account->tag, account};
}

/* `value` is the variable's, or None. The profiler's work in the middle of a unit is a cost of that unit, so it keeps
   the account that the caller had, at `*enclosing`. */
static inline Label label_of(PyObject *value, Account *const *enclosing)
{
    static PyObject *last_value;
    static int32_t last_tag;
    if (value == Py_None)
        return (Label){recorder.default_tag, NULL};
    if (Py_IS_TYPE(value, &AccountType))
        return label_of_account((Account *)value);
    if (unlikely(value != last_value)) {
        Py_XSETREF(last_value, Py_NewRef(value));
        last_tag = PyLong_CheckExact(value) ? (int32_t)PyLong_AsUnsignedLongMask(value) : 0;
    }
    return (Label){last_tag, last_tag == recorder.profiler_tag ? *enclosing : NULL};
}

/* The calling thread's. */
static inline Label current_label(Account *const *enclosing)
{
    PyObject *value = NULL;
    if (unlikely(PyContextVar_Get(recorder.label_variable, Py_None, &value) < 0)) {
        PyErr_Clear();
        value = Py_NewRef(Py_None);
    }
    Py_DECREF(value); /* the context keeps it alive */
    return label_of(value, enclosing);
}
