"""Every threshold that the findings on time depend on. docs/findings.md lists them, with their reasons."""

MILLISECONDS = 1_000_000

NOTICEABLE = 100 * MILLISECONDS  # people take an answer within this for instant
LONG_STEP = 50 * MILLISECONDS  # work that keeps an event loop or the GIL for this long holds others up
FELT = 20 * MILLISECONDS  # light requests that come together always wait a little for each other
TURN = 5 * MILLISECONDS  # how long CPython lets a thread wait before it asks for the GIL
LIBRARY_WARM_UP = 500 * MILLISECONDS  # every framework puts off some imports, and the user has no line to change
ORM_WORK = 2 * MILLISECONDS  # for one statement. What an ORM takes beyond this goes to the rows

NEARLY_ALL = 0.85
MOST = 0.5
LARGE = 0.2
SMALL = 0.05

TIMES_THE_USUAL = 3
SEVERAL = 5
MANY = 20

# How many times its cpu time a function must take to be waiting, and not just short of a core.
STRETCH_OF_INPUT_OUTPUT, STRETCH = 2, 5  # times the machine's slowdown
LEAST_STRETCH, SURE_STRETCH = 20, 200  # whatever the slowdown

LARGE_BODY = 1_000_000
TINY_CHUNK = 1_000

ROUTES_EXAMINED = 30
