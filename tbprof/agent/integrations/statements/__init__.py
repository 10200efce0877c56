"""What the database integrations share: the hooks that time a statement, its shape, and the line that asks for it."""
