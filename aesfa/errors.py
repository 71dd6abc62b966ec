"""The one exception, and the one warning, that front ends show to people."""

from numbers import Real


class AesfaError(Exception):
    """Something the user can put right. The message is one line, and names the file or setting at fault."""


class AesfaWarning(UserWarning):
    """The result is not quite what was asked for. The message is one line."""


def check_range(name: str, value: object, lowest: float, highest: float) -> None:
    if not (isinstance(value, Real) and lowest <= float(value) <= highest):
        raise AesfaError(f"{name} must be from {lowest:g} to {highest:g}, not {value}")


def cause_of(error: BaseException) -> str:
    """A library's exception as a phrase for such a line."""
    text = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
    return text.splitlines()[0]
