import enum


class ErrorCode(enum.IntEnum):
    """The kinds of failure, numbered as in the C API."""

    INVALID_ARGUMENT = 1
    INVALID_MODEL = 2
    UNSUPPORTED = 3
    IO = 4
    OUT_OF_MEMORY = 5
    NEEDS_RESET = 6
    INTERNAL = 7
    CANCELLED = 8


class Error(RuntimeError):
    """Whatever xnngraph refuses or fails to do. The message names the cause."""

    __module__ = "xnngraph"

    def __init__(self, message: str, code: int = ErrorCode.INTERNAL) -> None:
        super().__init__(message)
        self.code = ErrorCode(code)
