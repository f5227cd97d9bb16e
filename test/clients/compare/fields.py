"""Compares two sets of JSON answers by the values that each field takes."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

Field = tuple[str, ...]
Fields = dict[Field, set[str]]

# What differs between any two runs.
VOLATILE = {
    r"(lc_run--|lc_)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}": "<id>",
    r"[0-9a-f]{32}": "<hex>",
    r"\d{4}-\d\d-\d\dT[\d:.]+(Z|\+00:00)": "<time>",
}
COUNTERS = ["step", "langgraph_step"]


def steady(text: str) -> str:
    for pattern, mark in VOLATILE.items():
        text = re.sub(pattern, mark, text)
    return text


def kind_of(value: dict[str, Any]) -> str | None:
    """Names the objects that turn up in many answers, so that each is compared once."""
    if "additional_kwargs" in value and "type" in value:
        return f"message {value['type']}"
    if "action_requests" in value:
        return "interrupt value"
    if "step" in value and "parents" in value:
        return "state metadata"
    if "langgraph_node" in value:
        return "message metadata"
    return None


def walk(field: Field, value: Any) -> Iterator[tuple[Field, str]]:
    if isinstance(value, dict):
        if kind := kind_of(value):
            yield field, f"<{kind}>"
            field = (kind,)
        yield field, "{}"
        for key, item in value.items():
            yield from walk((*field, steady(key)), item)
    elif isinstance(value, list):
        yield field, "[]"
        for item in value:
            yield from walk((*field, "*"), item)
    elif field[-1] in COUNTERS:
        yield field, f"<{type(value).__name__}>"
    else:
        yield field, steady(json.dumps(value))


def fields_of(answers: dict[str, list[Any]]) -> Fields:
    fields: Fields = defaultdict(set)
    for name, values in answers.items():
        for value in values:
            for field, text in walk((name,), value):
                fields[field].add(text)
    return dict(fields)


def show(values: set[str]) -> str:
    return ", ".join(value[:150] for value in sorted(values)[:4]) + (", …" if len(values) > 4 else "")


def differences(theirs: Fields, ours: Fields) -> Iterator[str]:
    """Yields a report's lines: - is what only Python has, and + what only Paddock has."""
    shared = theirs.keys() & ours.keys()
    heading = None
    for field in sorted(theirs.keys() | ours.keys()):
        if len(field) > 1 and field[:-1] not in shared:
            continue  # its parent is reported
        left, right = theirs.get(field, set()), ours.get(field, set())
        for sign, values in [("-", left - right), ("+", right - left)]:
            if values:
                if heading != field[0]:
                    yield (heading := field[0])
                yield f"  {sign} {'.'.join(field[1:])}{':' if field in shared else ' (whole field):'} {show(values)}"
    alike = sum(theirs[field] == ours[field] for field in shared)
    yield f"\nBoth have {len(shared)} fields, and {alike} of those take the same values."
