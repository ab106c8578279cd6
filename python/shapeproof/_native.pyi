from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias, final, overload

from shapeproof._errors import Element

# By name: the dtype, the shape and the bytes.
_Tensors: TypeAlias = dict[str, tuple[str, list[int], Memory]]
# The name, the dtype and the shape.
_Types: TypeAlias = list[tuple[str, str, list[str] | None]]

version: str

@final
class Stop:
    def request(self) -> None: ...

@final
class Memory:
    def __buffer__(self, flags: int, /) -> memoryview: ...

@final
class View:
    @overload
    def __init__(self, array: object, /) -> None: ...
    @overload
    def __init__(self, array: object, code: int, bits: int, shape: Sequence[int], /) -> None: ...
    def shape(self) -> list[int]: ...

@final
class Domain:
    def __init__(
        self,
        dims: list[str],
        assume: list[str],
        values: list[str],
        dtypes: list[str],
        ranks: list[str],
        shapes: list[str],
        /,
    ) -> None: ...

@final
class TosaTarget:
    def __init__(
        self, profiles: list[str], extensions: list[str], level: str, function: str, /
    ) -> None: ...

@final
class Model:
    @staticmethod
    def load(path: Path, target: TosaTarget, /) -> Model: ...
    @staticmethod
    def parse(content: bytes, /) -> Model: ...
    def assumed(self) -> list[str]: ...
    def constant_names(self) -> list[str]: ...

@final
class Report:
    def text(self, verbose: bool, /) -> str: ...
    def json(self) -> str: ...
    def sarif(self) -> str: ...
    def html(self) -> str: ...
    def failing_inputs(self, stop: Stop, /) -> _Tensors | None: ...
    def contract(self, stop: Stop, /) -> str: ...

@final
class Session:
    def inputs(self) -> _Types: ...
    def outputs(self) -> _Types: ...
    def run(
        self, feed: dict[str, Any], ndarray: type, view_of: Callable[[str, Any], View], /
    ) -> _Tensors: ...

@final
class Contract:
    @staticmethod
    def parse(json: bytes, /) -> Contract: ...
    def match_model(self, path: Path, /) -> None: ...
    def unchecked(self) -> list[str]: ...
    def check(self, inputs: list[View], /) -> list[tuple[str, str, str, Element | None]]: ...

def domain_file_beside(model: Path, /) -> Path | None: ...
def add_domain_file(path: Path, domain: Domain, target: TosaTarget, /) -> None: ...
def check(model: Model, domain: Domain, timeout: float, audit: bool, stop: Stop, /) -> Report: ...
def open_session(
    model: Model,
    domain: Domain,
    cuda: bool,
    threads: int,
    check_all: bool,
    tf32: bool,
    timeout: float,
    stop: Stop,
    /,
) -> Session: ...
def probe_cuda() -> None: ...
