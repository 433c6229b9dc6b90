"""The advisor as an MQL5 include file, and the templates of all MQL5 text."""

import functools
import json
import re
from typing import Any

import jinja2

from neurotrade.market import times
from neurotrade.runtime import checks, files
from neurotrade.runtime.errors import InputError


def write(model: Any, path: files.PathLike) -> None:
    if not model.decision(+1).is_plain:
        raise InputError(
            "An include file has a fixed lot and stops in points, but this model has a risk or a "
            "stop in ATRs. Write a whole Expert Advisor (.mq5) instead, or set the risk to None "
            "and the stops to points."
        )
    words = re.findall("[A-Za-z0-9]+", checks.path("path", path).stem.title())
    centre, reach = model.feature_range
    text = template("advisor.mqh").render(
        model=model,
        name="Nt" + "".join(words)[:40],
        order=model.decision(+1),
        hours=model.trading_hours,
        centre=[50.0, 50.0, *centre.tolist()],
        reach=[50.0, 50.0, *reach.clip(max=1e300).tolist()],  # MQL5 cannot spell infinity
    )
    with files.replacing(path) as partial:
        partial.write_text(text, "ascii", newline="\r\n")


def quoted(text: object) -> str:
    """As JSON, a name is one line of ASCII, which cannot leave its comment."""
    return json.dumps(text)


@functools.cache
def template(name: str) -> jinja2.Template:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("neurotrade", "export"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"quoted": quoted, "time": times.format_time}
    templates.filters["timeframe"] = times.timeframe_name
    return templates.get_template(name)
