import json
from typing import Any, Self

from shapeproof import _native
from shapeproof._errors import Error, refusal
from shapeproof._options import PathLike, path_of
from shapeproof._tensors import Feed, view_of


class Contract:
    """The conditions that a model's inputs must meet. It can be pickled, and shared by threads."""

    def __init__(self, text: str | bytes) -> None:
        """Takes the JSON that `to_json` or `shapeproof contract` wrote."""
        content = text.encode() if isinstance(text, str) else memoryview(text).tobytes()
        self._native = _native.Contract.parse(content)
        self._text = content.decode("utf-8-sig")
        self._file: dict[str, Any] = json.loads(self._text)
        self._dtypes: dict[str, str | None] = {
            spec["name"]: spec["dtype"] if isinstance(spec["dtype"], str) else None
            for spec in self._file["inputs"]
        }

    @classmethod
    def load(cls, path: PathLike) -> Self:
        try:
            return cls(path_of(path).read_bytes())
        except OSError as error:
            raise Error(f"{path}: cannot read the file: {error.strerror}") from None
        except Error as error:
            raise Error(f"{path}: {error}") from None

    @property
    def inputs(self) -> list[str]:
        return list(self._dtypes)

    @property
    def requires(self) -> list[str]:
        """The conditions on dims, beyond those of the domain."""
        return list(self._file["requires"])

    @property
    def unchecked(self) -> list[str]:
        """What the inputs alone do not decide. Inputs that pass may still break these."""
        return self._native.unchecked()

    def check(self, feed: Feed) -> None:
        """Raises CheckFailure if the inputs break a condition. Other names are passed over."""
        views = []
        for name, dtype in self._dtypes.items():
            if name not in feed:
                raise Error(f"input {name!r} is missing")
            views.append(view_of(name, feed[name], dtype))
        if violations := self._native.check(views):
            dims: dict[str, int] = {}
            for spec, view in zip(self._file["inputs"], views, strict=True):
                for dim, size in zip(spec["shape"], view.shape(), strict=False):
                    if isinstance(dim, str):
                        dims.setdefault(dim, size)
            text = "\n".join(message for _, _, message, _ in violations)
            node, constraint, message, element = violations[0]
            raise refusal(text, node, constraint or "contract", message, dims, element)

    def match_model(self, path: PathLike) -> None:
        """Raises Error unless the contract was made for this ONNX file and its external data."""
        self._native.match_model(path_of(path))

    def to_json(self) -> str:
        return self._text

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self._text,)

    def __repr__(self) -> str:
        return f"<Contract for {', '.join(self.inputs)}: requires {self.requires}>"
