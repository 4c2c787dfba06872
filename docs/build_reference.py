"""Write reference.md from the docstrings: python docs/build_reference.py"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ranvier
import ranvier.power
import ranvier.reference
import ranvier.sklearn

PAGE = Path(__file__).with_name("reference.md")
HEAD = """# Reference

`python docs/build_reference.py` writes this page from the docstrings. The examples assume `import ranvier as rv`,
`import numpy as np` and `import pandas as pd`."""

# Public only so that the package's other parts can call them.
PLUMBING = {"to_record", "from_record", "to_core", "core_settings", "initial_weights", "plan_fit", "plan_evaluate"}


def page() -> str:
    parts, described = [HEAD], {}
    for module in (ranvier, ranvier.reference, ranvier.sklearn, ranvier.power):
        parts.append(f"## `{module.__name__}`")
        members = {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}
        for name, member in members.items():
            if not inspect.ismodule(member):
                parts += [f"### {name}", f"```text\n{name}{signature(member)}\n```", prose(member)]
                parts += details(member, described) if inspect.isclass(member) else []
    return "\n\n".join(filter(None, parts)) + "\n"


def details(kind: type, described: dict[type, str]) -> Iterator[str]:
    """What a class has and inherits. A base is described once, under the first class that has it."""
    shadowed, earlier = set(PLUMBING), []
    for base in (each for each in kind.__mro__ if each.__module__.startswith("ranvier")):
        members = {name: member for name, member in vars(base).items() if name not in shadowed and name[0] != "_"}
        shadowed |= members.keys()
        if base in described:
            earlier.append(described[base])
        elif base.__name__ not in ("Settings", "Layer", "Weighted"):
            parts = list(filter(None, (method(name, member) for name, member in members.items())))
            if base is not kind and "in common" in (base.__doc__ or ""):
                parts.insert(0, f"**`{base.__name__}`** {prose(base)}")
            described |= {base: kind.__name__} if parts else {}
            yield from parts
    if others := [f"[{name}](#{name.lower()})" for name in dict.fromkeys(earlier) if name != kind.__name__]:
        yield f"For what they share, see {', '.join(others)}."


def method(name: str, member: Any) -> str:
    if not (isinstance(member, property) or inspect.isfunction(member)) or not member.__doc__:
        return ""
    return f"**`.{name}{'' if isinstance(member, property) else signature(member)}`** {prose(member)}"


def signature(function: Any) -> str:
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return str(inspect.Signature(bare))


def prose(member: Any) -> str:
    """The docstring as Markdown, with its examples fenced."""
    return re.sub(r"^>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", inspect.cleandoc(member.__doc__ or ""), flags=re.M)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
