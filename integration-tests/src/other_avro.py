"""Writes and reads Avro with fastavro. The request is JSON on standard input, and so is the answer on standard output."""

import datetime
import decimal
import io
import json
import sys
import uuid

import fastavro
from fastavro.schema import fingerprint, to_parsing_canonical_form

# An object with one of these as its only key stands for a value that JSON lacks.
NATIVE = {
    "$timestamp": datetime.datetime.fromisoformat,
    "$date": datetime.date.fromisoformat,
    "$decimal": decimal.Decimal,
    "$uuid": uuid.UUID,
    "$bytes": bytes.fromhex,
}


def native(members):
    key = next(iter(members), None)
    return NATIVE[key](members[key]) if key in NATIVE else members


def write(schema, value):
    datum = io.BytesIO()
    fastavro.schemaless_writer(datum, schema, value)
    return list(datum.getvalue())


def read(schema, datum):
    datum = io.BytesIO(bytes(datum))
    value = fastavro.schemaless_reader(datum, schema)
    assert not datum.read(), "bytes are left over"
    return value


request = json.load(sys.stdin, object_hook=native)
named = {}
schema = [fastavro.parse_schema(json.loads(text), named) for text in request["schemas"]][-1]
if request["action"] == "fingerprint":
    answer = list(bytes.fromhex(fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO")))
else:
    answer = [{"write": write, "read": read}[request["action"]](schema, item) for item in request["items"]]
json.dump(answer, sys.stdout, default=lambda value: value.isoformat() if hasattr(value, "isoformat") else str(value))
