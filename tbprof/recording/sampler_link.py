"""The name of the file that py-spy's samples go to."""

SAMPLES_SUFFIX = ".samples"  # beside a process's own file
