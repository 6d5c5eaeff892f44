"""The Wireshark dissector for a capture: the trace's schema as a Lua table, then fixed code."""

import re
import zlib
from importlib.resources import files
from typing import Any

import msgpack

from iabsim.trace.header import Header
from iabsim.trace.records import BROADCAST_NAME
from iabsim.trace.text import printable


def schema_checksum(header: Header) -> int:
    """Ties a capture to its dissector, since another scheme's would misname every field."""
    return zlib.crc32(msgpack.packb([header["nodes"], header["fates"], header["messages"]]))


def dissector(header: Header) -> str:
    taken: set[str] = set()
    messages = [
        {
            "kind": message["kind"],
            "meaning": message["meaning"],
            "fields": [
                {**field, "filter": _filter_name(message["kind"], field["name"], taken)}
                for field in message["fields"]
            ],
        }
        for message in header["messages"]
    ]
    constants = {
        "CHECKSUM": _lua(schema_checksum(header)),
        "EVERYONE": _lua(BROADCAST_NAME),
        "NODES": _lua(header["nodes"]),
        "FATES": _lua(header["fates"]),
        "MESSAGES": "{\n" + "".join(f"  {_lua(message)},\n" for message in messages) + "}",
    }
    code = files(__package__).joinpath("dissector.lua").read_text(encoding="utf-8")
    schema = "".join(f"local {name} = {value}\n" for name, value in constants.items())
    return f"-- Written by iabsim, from the header of one trace.\n{schema}\n{code}"


def _filter_name(kind: str, field: str, taken: set[str]) -> str:
    """A field's name in Wireshark, such as iabsim.some_kind.some_field. Duplicates get a number."""
    parts = (re.sub("[^a-z0-9]", "_", part.lower()) or "_" for part in (kind, field))
    name = plain = ".".join(("iabsim", *parts))
    number = 1
    while name in taken:
        number += 1
        name = f"{plain}_{number}"
    taken.add(name)
    return name


def _lua(value: Any) -> str:
    match value:
        case None:
            return "nil"
        case str():
            text = printable(value).encode()
            return (
                '"' + re.sub(rb'[^ -~]|["\\]', lambda c: b"\\%03d" % c[0][0], text).decode() + '"'
            )
        case list():
            return "{" + ", ".join(map(_lua, value)) + "}"
        case dict():
            return "{" + ", ".join(f"{key} = {_lua(item)}" for key, item in value.items()) + "}"
    return str(value).lower()
