"""The one exception that front ends show to people."""


class AesfaError(Exception):
    """Something the user can put right. The message is one line, and names the file or setting at fault."""


def cause_of(error: BaseException) -> str:
    """A library's exception as a phrase for such a line."""
    text = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
    return text.splitlines()[0]
