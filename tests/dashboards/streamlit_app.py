"""Pages by function and by file, a fragment, a dialog, callbacks, and every way for a rerun to end."""

import functools
import time

import streamlit as st


def work(seconds=0.01):
    time.sleep(seconds)


def count(key):
    work()
    st.session_state[key] = st.session_state.get(key, 0) + 1


def load_sales():
    work(1)
    return 42


@st.cache_data(show_spinner=False)
def load_regions():
    work()
    return ["north", "south"]


@st.fragment
def ticker():
    work()
    st.button("Tick", on_click=lambda: count("ticks"))
    st.text(f"ticks {st.session_state.get('ticks', 0)}: in a fragment")


@st.dialog("Details")
def details():
    work()
    st.text(f"dialog {st.button('More')}: open")


def sales():
    st.button("Go", on_click=functools.partial(count, "clicks"))
    total = load_sales()
    ticker()
    st.text(f"sales {st.session_state.get('clicks', 0)}: {total} in {load_regions()}")
    if st.button("Open"):
        details()


st.navigation([st.Page(sales, default=True), st.Page("streamlit_pages/endings.py")]).run()
