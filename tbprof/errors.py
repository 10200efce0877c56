"""The one exception that reaches users."""


class UserError(Exception):
    """A fault that the user can mend. The message names the cause and the remedy; no traceback is shown."""

    def __init__(self, message: str, exit_code: int = 1) -> None:
        super().__init__(message)
        self.exit_code = exit_code
