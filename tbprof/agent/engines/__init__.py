"""One collector for each way of measuring. The module named in the run's settings offers `create(settings)`."""
