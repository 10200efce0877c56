"""What the agent knows about particular libraries. Each hook waits until the program imports its library."""
