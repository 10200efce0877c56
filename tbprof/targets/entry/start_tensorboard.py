"""Starts whichever TensorBoard is on the path. Unlike `python -m`, it does not put the current folder there."""

import sys

if __name__ == "__main__":
    sys.argv[0] = "tensorboard"
    from tensorboard import main

    # Trees from 2017 have no run_main.
    sys.exit(main.run_main() if hasattr(main, "run_main") else main.main())
