"""Puts garbage collections on the timeline. c/recorder/collections.c times them."""

from __future__ import annotations

import gc

from tbprof.agent import journal, native


def watch() -> None:
    forget()
    gc.callbacks.append(native.extension.note_collection)


def stop() -> None:
    if native.extension.note_collection in gc.callbacks:
        gc.callbacks.remove(native.extension.note_collection)


def forget() -> None:
    native.extension.take_collections()


def drain() -> None:
    for generation, thread, start, duration, freed in native.extension.take_collections():
        journal.add_event(("gc", f"generation {generation}", thread, start, duration, "", freed, ""))
