import time

import streamlit as st


def load_sales():
    time.sleep(0.2)


load_sales()
st.text("page done")
