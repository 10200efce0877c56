"""Starts whichever TensorBoard is on the path. Unlike `python -m`, it does not put the current folder there."""

import os
import sys

if __name__ == "__main__":
    sys.argv[0] = "tensorboard"
    import tensorboard

    # The tree of //tensorboard:dev has a main module of its own, and not the usual one.
    if {"main.py", "main_dev.py"}.intersection(os.listdir(tensorboard.__path__[0])) == {"main_dev.py"}:
        from tensorboard import main_dev as main
    else:
        from tensorboard import main

    # Trees from 2017 have no run_main.
    sys.exit(main.run_main() if hasattr(main, "run_main") else main.main())
