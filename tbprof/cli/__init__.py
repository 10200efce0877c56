"""The command line: options, paging and exit codes."""
