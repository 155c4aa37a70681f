"""Heddle's own exceptions. A wrong argument is a TypeError or a ValueError."""


class Error(RuntimeError):
    """A compiler, a driver or a device failed, or is missing."""

    __module__ = "heddle"


class Fault(Error):
    """A kernel went wrong as it ran, at this line of its Rust. Its outputs hold garbage."""

    __module__ = "heddle"

    def __init__(self, message: str, kernel: str, file: str, line: int) -> None:
        super().__init__(message, kernel, file, line)
        self.kernel = kernel
        self.file = file
        self.line = line

    def __str__(self) -> str:
        return str(self.args[0])
