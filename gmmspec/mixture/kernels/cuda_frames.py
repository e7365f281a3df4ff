"""Frames on the device, where they stay for as long as their `Frames` lives, and the batches that kernels take."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

from gmmspec.backends.cuda.array import DeviceArray
from gmmspec.backends.cuda.driver import Buffer, Gpu, is_open, open_gpu
from gmmspec.backends.cuda.workspace import workspace_of
from gmmspec.errors import DeviceMemoryError
from gmmspec.mixture.frames import Frames
from gmmspec.types import Array

_RESIDENT_SHARE = 0.7  # Of the free memory. Larger data goes through in batches at every pass.
_WORKING_BYTES = 2**28
_UPLOADED_VALUES = 2**24


class Batch(NamedTuple):
    """A kernel's FRAME_PARAMETERS. An address of 0 is a null pointer."""

    data: int
    row_stride: int
    column_stride: int
    rows: int
    weights: int
    frames: int


class DeviceFrames:
    def __init__(self, gpu: Gpu) -> None:
        self._gpu, self._workspace = gpu, workspace_of(gpu)
        self._kept: WeakKeyDictionary[Frames, dict[str, Buffer]] = WeakKeyDictionary()

    def holds(self, frames: Frames) -> bool:
        return "data" in self._kept.get(frames.whole, {})

    def _keep(self, owner: Frames, name: str, array: Array | None) -> int:
        if array is None:
            return 0
        if name not in (kept := self._kept.setdefault(owner, {})):
            if array.nbytes > _RESIDENT_SHARE * self._gpu.free_bytes():
                raise DeviceMemoryError(f"the GPU is out of memory for {array.nbytes} bytes of {name}")
            buffer, row_bytes = self._gpu.allocate(array.nbytes), array[:1].nbytes
            # In parts, so that making a strided array contiguous takes little memory on the host.
            for first in range(0, len(array), step := max(1, _UPLOADED_VALUES // array[:1].size)):
                self._gpu.upload(buffer.address + first * row_bytes, array[first : first + step])
            kept[name] = buffer
        return kept[name].address

    def _resident(self, frames: Frames) -> Batch:
        size, whole = frames.dtype.itemsize, frames.whole
        if isinstance(frames.data, DeviceArray):
            self._gpu.synchronize()  # Its owner may still be writing it.
            layout = (frames.data.address, frames.data.strides[0] // size, frames.data.strides[1] // size)
        else:
            address = (
                self._keep(whole, "data", whole.to_numpy()) + frames.span.start * frames.dimensions * size
            )
            layout = (address, frames.span.step * frames.dimensions, 1)
        extras = self._keep(frames, "rows", frames.rows), self._keep(frames, "weights", frames.weights)
        return Batch(*layout, *extras, len(frames))

    def batches(self, frames: Frames, bytes_per_frame: int, most: int) -> Iterator[tuple[int, Batch]]:
        """At most `most` frames at a time, given the working space that each needs, with the first's position."""
        if not len(frames):
            return
        resident, size = None, frames.dtype.itemsize
        with suppress(*(() if frames.on_device else (DeviceMemoryError,))):
            resident = self._resident(frames)
        room = min(_WORKING_BYTES, (self._gpu.free_bytes() + self._workspace.held_bytes()) // 4)
        step = max(
            1, min(most, room // (bytes_per_frame + (0 if resident else frames.dimensions * size + 8)))
        )
        if step < min(most, 32) and room < _WORKING_BYTES:
            raise DeviceMemoryError(f"the GPU is out of memory: only {self._gpu.free_bytes()} bytes are free")
        if resident is None:
            for first, piece in frames.pieces(step):
                data = self._workspace.put("batch", piece.to_numpy())
                weights = self._workspace.put("batch weights", piece.weights)
                yield first, Batch(data, frames.dimensions, 1, 0, weights, len(piece))
            return
        data, row_stride, column_stride, rows, weights, count = resident
        for first in range(0, count, step):
            where = (data, rows + 8 * first) if rows else (data + first * row_stride * size, 0)
            weighted = weights and weights + 8 * first
            length = min(step, count - first)
            yield first, Batch(where[0], row_stride, column_stride, where[1], weighted, length)


@cache
def device_frames_of(gpu: Gpu) -> DeviceFrames:
    return DeviceFrames(gpu)


def is_uploaded(frames: Frames) -> bool:
    return is_open() and device_frames_of(open_gpu()).holds(frames)
