"""The half of tbprof that runs inside the server.

It is loaded by file path before the program starts, and then removed from sys.modules with all that it imported, so
the program imports what it would have imported. Nothing in here may import lazily, or import a third-party package.
"""

VERSION = "0.2.0"  # of all tbprof. It is here as the agent, which has no package metadata at hand, needs it too
