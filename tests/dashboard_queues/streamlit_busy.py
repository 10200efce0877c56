"""A fragment's rerun waits for whatever its session is running. A whole rerun interrupts that instead."""

import os
import time

import streamlit as st

STEP = float(os.environ["STEP"])

clicked = st.session_state.get("loaded", False)


def fragment(function):
    """Its work is left out of whole reruns, so that only a click on it takes time."""
    state = {"shown": False}

    def show():
        if state["shown"]:
            function()
        state["shown"] = True
        st.text(f"{function.__name__} done")

    show.__wrapped__, show.__qualname__ = function, function.__name__
    st.fragment(show)()


@fragment
def export():
    st.text("export begun")
    time.sleep(3 * STEP)


@fragment
def behind():
    time.sleep(STEP / 5)


@fragment
def alone():
    time.sleep(3 * STEP)


if clicked:
    st.text("page begun")
    for _ in range(15):
        time.sleep(STEP / 5)
        st.empty()  # here a newer rerun can interrupt
st.session_state.loaded = True
st.text("page done")
