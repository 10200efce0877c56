"""Telling tbprof's own frames from the program's, for an engine that sees no labels."""

import json

from tbprof.recording.own_code import ACTIVITY_FRAME, PACKAGE, OwnCode


def test_own_work_is_known_wherever_the_agents_files_are():
    own_code = OwnCode.imported_so_far({})
    ours, encoder = ("flush", f"{PACKAGE}any/where.py", 1), ("encode", json.encoder.__file__, 1)
    label, program = (f"{ACTIVITY_FRAME}7", f"{PACKAGE}labels.py", 1), ("view", "/srv/app.py", 1)
    assert own_code.is_at_work([ours, program])
    assert own_code.is_at_work([encoder, ours, program])
    assert not own_code.is_at_work([encoder, program, ours])
    assert not own_code.is_at_work([encoder, label, ours])
