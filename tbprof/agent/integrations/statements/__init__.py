"""What the database integrations share: a statement's shape, the line that asks for it, and the hooks that time it."""
