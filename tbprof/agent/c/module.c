/* tbprof.agent._tracer: the C extension. Each part adds its own functions. */
#include "lines/hooks.h"
#include "lines/timer.h"
#include "recorder/control.h"
#include "sampler/source.h"
#include "scripted/source.h"
#include "shims/audit.h"
#include "shims/fatal_signals.h"
#include "shims/main_thread.h"
#include "shims/tracebacks.h"
#include "shims/untraced.h"
#include "tracer/blocks.h"
#include "tracer/source.h"
#include "yappi/link.h"

static int (*const PARTS[])(PyObject *module) = {
    recorder_add_to,
    tracer_add_to,
    blocks_add_to,
    yappi_add_to,
    sampler_add_to,
    scripted_add_to,
    fatal_signals_add_to,
    line_timer_add_to,
    line_hooks_add_to,
    main_thread_add_to,
    untraced_add_to,
};

static PyMethodDef methods[] = {
    {"hide_frame", hide_frame, METH_NOARGS, "Take the calling frame out of the traceback of what it is handling."},
    {"relay_audit", relay_audit, METH_VARARGS, "relay_audit(hook, traced, event, arguments): call the audit hook."},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, .m_name = "tbprof.agent._tracer", .m_size = -1, .m_methods = methods,
};

PyMODINIT_FUNC PyInit__tracer(void)
{
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddStringConstant(module, "VERSION", TBPROF_VERSION) < 0)
        Py_CLEAR(module);
    for (size_t index = 0; module && index < sizeof PARTS / sizeof *PARTS; index++)
        if (PARTS[index](module) < 0)
            Py_CLEAR(module);
    return module;
}
