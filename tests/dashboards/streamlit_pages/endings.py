import time

import streamlit as st

spin, fail, again, stop = map(st.button, ["Spin", "Fail", "Again", "Stop here"])
status = st.empty()
if spin:
    for _ in range(2000):  # until a newer rerun interrupts
        status.text("spinning: on")
        time.sleep(0.05)
if fail:
    raise ValueError("no such region")
if again:
    st.session_state.again = True
    st.rerun()
if stop:
    status.text("stopped: early")
    st.stop()
status.text(f"endings {st.session_state.get('again', False)}: ready")
