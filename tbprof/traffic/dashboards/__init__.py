"""What a browser asks of TensorBoard on each dashboard.

Later requests depend on earlier answers, so a visit is a generator: it yields a batch of requests and is sent their
responses. That leaves how they are sent, and timed, to the caller.
"""
