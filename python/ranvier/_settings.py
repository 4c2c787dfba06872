"""The base of layers, losses, optimizers and schedules: immutable settings that print and save themselves."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, TypeVar

SettingsT = TypeVar("SettingsT", bound="Settings")


@dataclass(frozen=True, eq=False, repr=False)
class Settings:
    """A frozen dataclass whose fields are plain values or other settings."""

    def config(self) -> dict[str, Any]:
        """Return the class name, as "kind", and every setting, in a form that JSON can hold."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        plain = {name: value.config() if isinstance(value, Settings) else value for name, value in values.items()}
        return {"kind": type(self).__name__, **plain}

    def __repr__(self) -> str:
        ordered = sorted(fields(self), key=lambda field: bool(field.kw_only))
        values = ((field, getattr(self, field.name)) for field in ordered)
        shown = (f"{field.name}={value!r}" for field, value in values if value != field.default)
        return f"{type(self).__name__}({', '.join(shown)})"

    def _check(self, name: str, check: Callable[..., Any], *bounds: Any, **options: Any) -> None:
        """Replace a field by what `check` makes of it."""
        object.__setattr__(self, name, check(f"{type(self).__name__}: {name}", getattr(self, name), *bounds, **options))


def rebuild(
    config: Mapping[str, Any], classes: Iterable[type[SettingsT]], inner: Iterable[type[Settings]]
) -> SettingsT:
    """Undo `Settings.config`. The kind must be one of `classes`, and any nested settings one of `inner`."""
    values = dict(config)
    kind = values.pop("kind")
    chosen = next((candidate for candidate in classes if candidate.__name__ == kind), None)
    if chosen is None:
        raise ValueError(f"{kind!r} is not a kind that this ranvier knows in that place")
    return chosen(**{key: rebuild(item, inner, ()) if isinstance(item, dict) else item for key, item in values.items()})
