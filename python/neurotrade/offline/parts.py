"""Several stored objects in one file."""

from collections.abc import Mapping
from typing import Any

from neurotrade.runtime.files import Arrays, Stored


def pack(
    kind: str, settings: Mapping[str, Any], arrays: Arrays, parts: Mapping[str, Stored]
) -> Stored:
    headers = {name: [part.kind, part.settings] for name, part in parts.items()}
    inner = {f"{name}/{key}": v for name, part in parts.items() for key, v in part.arrays.items()}
    return Stored(kind, {**settings, "parts": headers}, {**arrays, **inner})


def unpack(stored: Stored) -> dict[str, Stored]:
    parts = {}
    for name, (kind, settings) in dict(stored.settings["parts"]).items():
        own = (key for key in stored.arrays if key.startswith(f"{name}/"))
        parts[name] = Stored(kind, settings, {k[len(name) + 1 :]: stored.arrays[k] for k in own})
    return parts
