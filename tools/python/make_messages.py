#!/usr/bin/python3
"""Writes messages.py from accel.proto, into the package or the folder given.

protoc's own Python output works only with some versions of protobuf, and differs between versions
of protoc. A descriptor is the same for all of them.
"""

import base64
import subprocess
import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path

from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto, FileDescriptorSet

HERE = Path(__file__).resolve().parent
NOTICE = "# Made from accel.proto by tools/python/make_messages.py. Do not edit.\n"

MODULE = '''\
"""The messages of acceld's socket. accel.proto documents each field."""

import base64

from google.protobuf import descriptor_pb2, message_factory

_FILE = descriptor_pb2.FileDescriptorProto.FromString(base64.b64decode("""
{descriptor}
"""))

# Not in protobuf's default pool, where they could clash with a program's own accel_pb2.
for _class in message_factory.GetMessages([_FILE]).values():
    globals()[_class.DESCRIPTOR.name] = _class
'''


def read_proto() -> FileDescriptorProto:
    command = ["protoc", "--descriptor_set_out=/dev/stdout", "accel/v1/accel.proto"]
    output = subprocess.check_output(command, cwd=HERE.parents[1] / "proto")
    return FileDescriptorSet.FromString(output).file[0]


def drop_stored_messages(file: FileDescriptorProto) -> None:
    """Keeps only what a Request or a Response can hold."""
    by_name = {message.name: message for message in file.message_type}
    used = ["Request", "Response"]
    for name in used:
        held = {field.type_name.rpartition(".")[2] for field in by_name[name].field}
        used.extend(held.intersection(by_name).difference(used))
    for index in reversed(range(len(file.message_type))):
        if file.message_type[index].name not in used:
            del file.message_type[index]


def drop_json_names(messages: Iterable[DescriptorProto]) -> None:
    """They are a fifth of the descriptor, and protobuf derives them from the fields' names."""
    for message in messages:
        for field in message.field:
            field.ClearField("json_name")
        drop_json_names(message.nested_type)


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else HERE / "accelstat"
    file = read_proto()
    drop_stored_messages(file)
    drop_json_names(file.message_type)
    descriptor = textwrap.fill(base64.b64encode(file.SerializeToString()).decode(), 100)
    (folder / "messages.py").write_text(NOTICE + MODULE.format(descriptor=descriptor))


if __name__ == "__main__":
    main()
