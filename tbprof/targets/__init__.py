"""What to launch: the installed TensorBoard, a Bazel target, a runfiles tree or any command."""
