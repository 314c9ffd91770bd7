"""Text from outside, made safe to show."""


def printable(text: object) -> str:
    """`text` on one line, with control characters escaped: file and tensor names may hold terminal commands."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(text))
