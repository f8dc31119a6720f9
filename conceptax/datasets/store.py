"""The one stored format: named arrays and JSON metadata in a memory-mapped Arrow IPC file."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from conceptax.datasets.files import PathLike, check_writable, has_content, replacing
from conceptax.errors import InputError, require

_HEADER = b"conceptax"


@dataclass(frozen=True)
class Format:
    """A kind of stored file, and the newest version of it that this release reads."""

    kind: str
    version: int

    def check_destination(self, path: PathLike) -> None:
        """Only a file of this kind is ever replaced."""
        check_writable(path)
        if has_content(path):
            try:
                self.load(path)
            except InputError as error:
                raise InputError(f"{error}; it is left as it is, so write elsewhere") from None

    def save(self, path: PathLike, metadata: Any, arrays: Mapping[str, np.ndarray]) -> None:
        self.check_destination(path)
        header = {
            "kind": self.kind,
            "version": self.version,
            "metadata": metadata,
            "layouts": {name: [array.dtype.str, array.shape] for name, array in arrays.items()},
        }
        # One row of binary cells lets arrays of any shape share a file and map without a copy.
        cells = {name: _cell(array) for name, array in arrays.items()}
        table = pa.table(cells, metadata={_HEADER: json.dumps(header, default=np.generic.item)})
        with replacing(path) as sink, pa.ipc.new_file(sink, table.schema) as writer:
            writer.write_table(table)

    def load(self, path: PathLike) -> tuple[Any, dict[str, np.ndarray]]:
        require(Path(path).is_file(), f"{path}: no such {self.kind} file")
        try:
            table = pa.ipc.open_file(pa.memory_map(str(path))).read_all()
            header = json.loads(table.schema.metadata[_HEADER])
            kind, version = header["kind"], header["version"]
            require(kind == self.kind, f"{path}: is a {kind}, not a {self.kind}")
            require(
                version <= self.version,
                f"{path}: has format version {version}, and this conceptax reads up to "
                f"{self.version}; upgrade conceptax",
            )
            arrays = {
                name: _mapped(table[name].chunk(0), dtype, shape)
                for name, (dtype, shape) in header["layouts"].items()
            }
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(f"{path}: is not a conceptax {self.kind}, or is cut short") from None
        return header["metadata"], arrays


def _mapped(cell: pa.Array, dtype: str, shape: list[int]) -> np.ndarray:
    # From the buffer, since taking the cell's value would copy it.
    return np.frombuffer(cell.buffers()[2] or b"", dtype, math.prod(shape)).reshape(shape)


def _cell(array: np.ndarray) -> pa.Array:
    bounds = pa.py_buffer(np.array([0, array.nbytes], np.int64))
    content = pa.py_buffer(array.ravel().view(np.uint8))
    return pa.Array.from_buffers(pa.large_binary(), 1, [None, bounds, content])
