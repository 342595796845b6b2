"""How a job's array behaves towards NumPy, inside the job and through a gateway."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, DTypeLike, NDArray

Combine = Literal["sum", "min", "max", "replace"]


class ArrayBase(NDArrayOperatorsMixin):
    """Operators, ufuncs and conversions, on top of a subclass's indexing."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    if TYPE_CHECKING:
        def __getitem__(self, key: Any) -> Any: ...
        def __setitem__(self, key: Any, values: ArrayLike) -> None: ...
        def _read(self, key: Any, writable: bool) -> NDArray[Any]: ...

    def __setattr__(self, name: str, _: object) -> None:
        # In NumPy, `a.flat = x` and `a.real = x` write elements, and `a.shape = x` reshapes.
        raise AttributeError(f"cannot set {name!r} of a job's array; write with a[key] = values")

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a job's memory can only be copied")
        return np.asarray(self._read(..., writable=bool(copy)), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """Serves the operators too. It reads each job's array once, and writes those in `out`."""
        outputs = options.pop("out", ())
        if method == "at" and isinstance(inputs[0], ArrayBase) or (
                method in ("__call__", "outer") and options.get("where", True) is not True
                and any(isinstance(each, ArrayBase) for each in outputs)):
            raise TypeError("ufunc.at and where= cannot write a job's memory, since they would "
                            "rewrite the other elements; assign to a slice, or use accumulate()")
        arrays = {id(each): each for each in (*inputs, *options.values())
                  if isinstance(each, ArrayBase)}
        copies = {key: np.asarray(array) for key, array in arrays.items()}
        options = {name: copies.get(id(each), each) for name, each in options.items()}
        if outputs:
            options["out"] = tuple(np.empty(each.shape, each.dtype) if isinstance(each, ArrayBase)
                                   else each for each in outputs)
        results = getattr(ufunc, method)(*(copies.get(id(each), each) for each in inputs),
                                         **options)
        if not outputs:
            return results
        results = list(results) if len(outputs) > 1 else [results]
        for at, output in enumerate(outputs):
            if isinstance(output, ArrayBase):
                output[...], results[at] = results[at], output
        return tuple(results) if len(outputs) > 1 else results[0]

    # NumPy's operator takes `square` or `sqrt` for some exponents. With AVX-512, `power` gives
    # other last bits.
    def __pow__(self, exponent: Any) -> Any:
        return self.copy() ** exponent

    def __ipow__(self, exponent: Any) -> "ArrayBase":
        self[...] = self.copy().__ipow__(exponent)
        return self

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __reversed__(self) -> Iterator[Any]:
        return (self[index] for index in reversed(range(len(self))))

    def __contains__(self, value: object) -> bool:
        return value in self[...]

    def __bool__(self) -> bool:
        # NumPy refuses any two elements as it would all of them.
        return bool(self[(slice(2),) * self.ndim])

    def __bytes__(self) -> bytes:
        return self._read(..., writable=False).tobytes()

    def copy(self) -> NDArray[Any]:
        """All elements, in a NumPy array that may be changed."""
        return self._read(..., writable=True)

    __copy__ = copy

    def __deepcopy__(self, _: object) -> NDArray[Any]:
        return self.copy()


class SegmentBase:
    """Keeps NumPy from taking a segment for an array of its parts."""

    def _refuse_as_array(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("a segment is no array; use a rank's part, segment[rank]")

    __array__ = __eq__ = __ne__ = __contains__ = _refuse_as_array
