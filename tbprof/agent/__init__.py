"""The half of tbprof that runs inside the server.

It is loaded before the program starts, with a standard library of its own (see `isolation`). So the program imports
what it would have imported, and its patches do not reach the agent. Nothing in here may import a third-party package.
"""

VERSION = "0.2.0"  # of all tbprof. It is here as the agent, which has no package metadata at hand, needs it too
