"""Lists the kernels of a program that XLA has compiled for a GPU, from its text."""

import json
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

_COMPUTATION = re.compile(r"^(ENTRY )?%(\S+) [^\n]*\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_INSTRUCTION = re.compile(r"%(\S+) = (\(.*?\)|\S+) ([\w-]+)\((.*?)\)(,.*)?$", re.MULTILINE)
_ARRAY = re.compile(r"\b(pred|[a-z]+(\d+))\[([\d,]*)\]")
_NAME = re.compile(r"%([\w.-]+)")

_FREE = {"parameter", "constant", "bitcast", "tuple", "get-tuple-element", "opt-barrier"}
_READS_A_PART = {"slice", "dynamic-slice", "gather"}
_UPDATE_OPERAND = {"dynamic-update-slice": 1, "scatter": 2}
_COLLECTIVES = ("all-reduce", "all-gather", "reduce-scatter", "all-to-all", "collective-permute")


class Kernel(NamedTuple):
    bytes: int
    """What it reads and writes. For a collective, the size of the whole array."""
    flops: int = 0
    """Only cuBLAS's products are counted."""
    in_float32: bool = False
    collective: str | None = None


class _Array(NamedTuple):
    type: str
    shape: tuple[int, ...]
    bytes: int


class _Instruction(NamedTuple):
    results: list[_Array]
    operation: str
    operands: list[str]
    attributes: str

    @property
    def bytes(self) -> int:
        return sum(array.bytes for array in self.results)

    def callee(self, role: str) -> str:
        return _NAME.findall(self.attributes.partition(f" {role}=")[2])[0]

    def backend_config(self) -> dict:
        config = self.attributes.partition("backend_config=")[2]
        return json.JSONDecoder().raw_decode(config or "{}")[0]


_Computation = dict[str, _Instruction]


def kernels(program: str) -> list[Kernel]:
    """A loop's kernels are listed for each trip, or once if the number of trips is not known."""
    computations, entry = {}, ""
    for is_entry, name, body in _COMPUTATION.findall(program):
        computations[name] = {
            name: _Instruction(_arrays(results), operation, _NAME.findall(operands), attributes)
            for name, results, operation, operands, attributes in _INSTRUCTION.findall(body)
        }
        entry = name if is_entry else entry
    return list(_kernels(computations, entry))


def _arrays(shapes: str) -> list[_Array]:
    found = []
    for kind, bits, sizes in _ARRAY.findall(shapes):
        shape = tuple(int(size) for size in sizes.split(",") if size)
        found.append(_Array(kind, shape, math.prod(shape) * int(bits or 8) // 8))
    return found


def _kernels(computations: dict[str, _Computation], name: str) -> Iterator[Kernel]:
    computation = computations[name]
    for instruction in computation.values():
        operation = instruction.operation
        operands = [computation[operand] for operand in instruction.operands]
        if operation in _FREE or operation.endswith("-done"):
            continue
        if operation == "while":
            trips = int(instruction.backend_config().get("known_trip_count", {}).get("n", 1))
            yield from list(_kernels(computations, instruction.callee("body"))) * trips
        elif operation in ("call", "async-start"):
            role = "to_apply" if operation == "call" else "calls"
            yield from _kernels(computations, instruction.callee(role))
        elif (kind := operation.removesuffix("-start")) in _COLLECTIVES:
            size = sum(operand.bytes for operand in operands)
            if kind == "all-gather":  # Its start returns its operands too.
                size = instruction.bytes - (size if kind != operation else 0)
            yield Kernel(size, collective=kind)
        elif operation == "fusion":
            yield Kernel(_fused_bytes(computations[instruction.callee("calls")]))
        elif operation == "custom-call" and "__cublas" in instruction.attributes:
            del instruction.results[1:]  # Its workspace.
            yield _product(instruction, operands)
        else:
            yield Kernel(instruction.bytes + sum(operand.bytes for operand in operands))


def _product(instruction: _Instruction, operands: list[_Instruction]) -> Kernel:
    left, result = operands[0].results[0], instruction.results[0]
    dimensions = instruction.backend_config()["gemm_backend_config"]["dot_dimension_numbers"]
    inner = math.prod(left.shape[int(axis)] for axis in dimensions["lhs_contracting_dimensions"])
    moved = result.bytes + sum(operand.bytes for operand in operands)
    return Kernel(moved, 2 * math.prod(result.shape) * inner, in_float32=left.type == "f32")


def _fused_bytes(fusion: _Computation) -> int:
    """A look-up reads only its rows, and an update in place writes only its own."""

    def origin(name: str) -> str:
        while fusion[name].operation == "bitcast":
            name = fusion[name].operands[0]
        return name

    read = {name: 0 for name, each in fusion.items() if each.operation == "parameter"}
    written = list(fusion.values())[-1].bytes
    for instruction in fusion.values():
        if instruction.operation == "bitcast":
            continue
        for place, name in enumerate(map(origin, instruction.operands)):
            if name not in read:
                continue
            if place == 0 and instruction.operation in _READS_A_PART:
                read[name] += instruction.bytes
            elif place == 0 and instruction.operation in _UPDATE_OPERAND:
                update = instruction.operands[_UPDATE_OPERAND[instruction.operation]]
                written += fusion[update].bytes - instruction.bytes
            else:
                read[name] = fusion[name].bytes
    return written + sum(min(size, fusion[name].bytes) for name, size in read.items())
