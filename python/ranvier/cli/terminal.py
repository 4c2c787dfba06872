"""Lines for the terminal, in which names from files stay text."""

import re
import sys

_FLAGS = {"dayfirst=True": "--dayfirst", "dayfirst=False": "--monthfirst", "keep_repeats=True": "--keep-repeats"}
_KEYWORD = re.compile(
    r"\b(timezone|time|dayfirst|series|encoding|decimal|sheet|horizon|lookback|holidays|inputs)=(\))?"
)


def say(text: object) -> None:
    """Print lines of results."""
    print("\n".join(map(printable, str(text).split("\n"))), flush=True)


def complain(kind: str, message: str) -> None:
    """Print one line on the error stream."""
    print(f"{kind}: {printable(with_options(' '.join(message.splitlines())))}", file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Spell out the characters that would drive the terminal rather than show in it."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def with_options(message: str) -> str:
    """Turn the library's advice, such as timezone="UTC", into the command's: --timezone "UTC"."""
    for keyword, flag in _FLAGS.items():
        message = message.replace(keyword, flag)
    return _KEYWORD.sub(lambda match: f"--{match[1]}{match[2] or ' '}", message).rstrip()
