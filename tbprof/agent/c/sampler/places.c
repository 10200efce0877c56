#include "sampler/places.h"

#include "recorder/names.h"

/* Each pair of entries is a set, with the more recent one first. */
#define SET_BITS 13

static Place places[2 << SET_BITS];

static Place *set_of(const PyCodeObject *code, int offset)
{
    return &places[2 * place_of_address((const char *)code + ((size_t)offset << 20), SET_BITS)];
}

Place *known_place(PyCodeObject *code, int offset)
{
    Place *place = set_of(code, offset);
    if (place->code != code || place->offset != offset)
        place++;
    /* Other code may have been given the address of code that was freed. */
    return place->code == code && place->offset == offset && place->function == known_function(code) ? place : NULL;
}

Place *place_of(PyCodeObject *code, int offset, PyTypeObject *owner)
{
    Place *place = known_place(code, offset);
    if (place)
        return place;
    Function *function = known_function(code);
    if (!function)
        function = function_of_code_in(code, owner);
    int line = PyCode_Addr2Line(code, offset);
    /* The compiler's own instructions, such as the jump at the end of a loop, have no line. */
    for (int earlier = offset - 2; line <= 0 && earlier >= 0; earlier -= 2)
        line = PyCode_Addr2Line(code, earlier);
    place = set_of(code, offset);
    place[1] = place[0];
    *place = (Place){code, function, offset, function_at_line(function, line > 0 ? line : function->line), .slot = NOT_ANALYSED};
    return place;
}

PyTypeObject *owner_to_name(const Frame *frame)
{
    bool wanted = frame->address && !known_function(frame->code) && (!HAS_QUALIFIED_NAMES || is_generated(frame->code));
    PyObject *self = wanted ? first_argument_of(frame) : NULL;
    return !self ? NULL : PyType_Check(self) ? (PyTypeObject *)self : Py_TYPE(self);
}
