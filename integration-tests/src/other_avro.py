"""Writes and reads Avro with fastavro. The request on standard input and the answer on standard output are JSON."""

import datetime
import decimal
import io
import json
import sys
import uuid
from collections.abc import Callable
from typing import Any

import fastavro
from fastavro.schema import fingerprint, to_parsing_canonical_form
from fastavro.types import Schema

# An object with one of these as its only key stands for a value that JSON lacks.
NATIVE: dict[str, Callable[[str], object]] = {
    "$timestamp": datetime.datetime.fromisoformat,
    "$date": datetime.date.fromisoformat,
    "$decimal": decimal.Decimal,
    "$uuid": uuid.UUID,
    "$bytes": bytes.fromhex,
}


def native(members: dict[str, Any]) -> object:
    key = next(iter(members), "")
    return NATIVE[key](members[key]) if key in NATIVE else members


def write(schema: Schema, value: object) -> object:
    datum = io.BytesIO()
    fastavro.schemaless_writer(datum, schema, value)
    return list(datum.getvalue())


def read(schema: Schema, octets: list[int]) -> object:
    datum = io.BytesIO(bytes(octets))
    value = fastavro.schemaless_reader(datum, schema, None)
    assert not datum.read(), "bytes are left over"
    return value


ACTIONS: dict[str, Callable[[Schema, Any], object]] = {"write": write, "read": read}

request = json.load(sys.stdin, object_hook=native)
named: dict[str, Any] = {}
schema = [fastavro.parse_schema(json.loads(text), named) for text in request["schemas"]][-1]
answer: object
if request["action"] == "fingerprint":
    answer = list(bytes.fromhex(fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO")))
else:
    answer = [ACTIONS[request["action"]](schema, item) for item in request["items"]]
json.dump(answer, sys.stdout, default=lambda value: value.isoformat() if hasattr(value, "isoformat") else str(value))
