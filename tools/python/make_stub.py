#!/usr/bin/python3
"""Writes messages.pyi, the types of messages.py. setup.py and tools/lint run it."""

import runpy
from pathlib import Path

from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto

PACKAGE = Path(__file__).resolve().parent / "accelstat"
HEADER = """\
# Made from messages.py by tools/python/make_stub.py. Do not edit.
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

from google.protobuf.message import Message
"""


def short_name(field: FieldDescriptorProto) -> str:
    return str(field.type_name).rpartition(".")[2]


def element_type(field: FieldDescriptorProto) -> str:
    return {
        field.TYPE_MESSAGE: short_name(field),
        field.TYPE_STRING: "str",
        field.TYPE_BYTES: "bytes",
        field.TYPE_BOOL: "bool",
        field.TYPE_FLOAT: "float",
        field.TYPE_DOUBLE: "float",
    }.get(field.type, "int")


def field_type(message: DescriptorProto, field: FieldDescriptorProto, sequence: str) -> str:
    for entry in message.nested_type:
        if entry.options.map_entry and entry.name == short_name(field):
            return f"Mapping[{', '.join(map(element_type, entry.field))}]"
    if field.label == field.LABEL_REPEATED:
        return f"{sequence}[{element_type(field)}]"
    return element_type(field)


def class_stub(message: DescriptorProto) -> str:
    lines = [f"{value.name}: ClassVar[int]" for enum in message.enum_type for value in enum.value]
    for inner in message.nested_type:
        if not inner.options.map_entry:
            lines += class_stub(inner).strip().splitlines()
    lines += [f"{f.name}: {field_type(message, f, 'Sequence')}" for f in message.field]
    arguments = [f"{f.name}: {field_type(message, f, 'Iterable')} | None" for f in message.field]
    if arguments:
        lines += ["def __init__(", "    self, *,"]
        lines += [f"    {argument} = ...," for argument in arguments]
        lines += [") -> None: ..."]
    else:
        lines += ["def __init__(self) -> None: ..."]
    return f"\nclass {message.name}(Message):\n" + "".join(f"    {line}\n" for line in lines)


if __name__ == "__main__":
    file = runpy.run_path(str(PACKAGE / "messages.py"))["_FILE"]
    (PACKAGE / "messages.pyi").write_text(HEADER + "".join(map(class_stub, file.message_type)))
