import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from shapeproof._contract import Contract
from shapeproof._errors import Error
from shapeproof._tensors import Feed


class _Session(Protocol):
    def get_inputs(self) -> Sequence[Any]: ...


S = TypeVar("S", bound=_Session)


def _match_model_of(session: object, contract: Contract) -> None:
    """ONNX Runtime's session remembers what it was made from."""
    if content := getattr(session, "_model_bytes", None):
        with os.fdopen(os.memfd_create("model"), "wb") as file:
            file.write(content)
            file.flush()
            try:
                contract.match_model(path := f"/proc/self/fd/{file.fileno()}")
            except Error as error:
                raise Error(str(error).replace(path, "<bytes>")) from None
    elif (path := getattr(session, "_model_path", "")) and Path(path).exists():
        contract.match_model(path)


class GuardedSession(Generic[S]):
    """Checks each feed before `session` sees it. Any other attribute is that session's."""

    session: S
    contract: Contract

    def __init__(self, session: S, contract: Contract) -> None:
        if not isinstance(contract, Contract):
            raise TypeError(f"expected a Contract, such as report.contract, not {type(contract)}")
        inputs = session.get_inputs()
        tensors = [value.name for value in inputs if value.type.startswith("tensor(")]
        if sorted(tensors) != sorted(contract.inputs):
            raise Error(f"the session takes {tensors}, but the contract is for {contract.inputs}")
        _match_model_of(session, contract)
        self.session, self.contract = session, contract
        self._names = {value.name for value in inputs}

    def run(
        self, output_names: Sequence[str] | None, input_feed: Feed, run_options: Any = None
    ) -> Any:
        self._check(input_feed)
        return self._call("run", output_names, input_feed, run_options)

    def run_async(
        self, output_names: Sequence[str] | None, input_feed: Feed, *args: Any, **kwargs: Any
    ) -> Any:
        """A failed check raises at once, and the callback is not called."""
        self._check(input_feed)
        return self._call("run_async", output_names, input_feed, *args, **kwargs)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Feed,
        run_options: Any = None,
    ) -> Any:
        self._check(input_dict_ort_values)
        return self._call("run_with_ort_values", output_names, input_dict_ort_values, run_options)

    def _call(self, method: str, *args: Any, **kwargs: Any) -> Any:
        return getattr(self.session, method)(*args, **kwargs)

    def _check(self, feed: Feed) -> None:
        # ONNX Runtime lets a feed replace an initializer, which the proof took for a constant.
        for name in feed.keys() - self._names:
            raise Error(f"the contract has no input named {name!r}; it has {self.contract.inputs}")
        self.contract.check(feed)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "session":
            raise AttributeError(name)
        attribute = getattr(self.session, name)
        if name.startswith("run"):
            raise AttributeError(
                f"{name} cannot be guarded; call .contract.check(feed), then .session.{name}"
            )
        return attribute


def guard(session: S, contract: Contract) -> GuardedSession[S]:
    """Wraps an ONNX Runtime session, so that inputs that break the contract raise CheckFailure."""
    return GuardedSession(session, contract)
