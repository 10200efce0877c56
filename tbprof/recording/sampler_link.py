"""The name of the file that py-spy's samples went to before format 3."""

SAMPLES_SUFFIX = ".samples"  # beside a process's own file
