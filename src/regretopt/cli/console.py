"""What the commands share when they write to a terminal."""


def printable(text: str) -> str:
    """Spell out control characters, so that a user's label cannot drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)
