"""Working memory on the device, which is kept from launch to launch because allocating it is slow."""

from functools import cache

from gmmspec.backends.cuda.driver import Buffer, Gpu
from gmmspec.types import Array


class Workspace:
    """Named buffers that only ever grow."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._buffers: dict[str, Buffer] = {}

    def held_bytes(self) -> int:
        return sum(buffer.size for buffer in self._buffers.values())

    def reserve(self, name: str, size: int) -> int:
        """The address of at least `size` bytes, valid until the next request under this name."""
        if name not in self._buffers or self._buffers[name].size < size:
            self._buffers.pop(name, None)
            self._buffers[name] = self._gpu.allocate(size)
        return self._buffers[name].address

    def put(self, name: str, array: Array | None) -> int:
        """Upload to the buffer of this name, and return its address. None gives the null pointer."""
        if array is None:
            return 0
        self._gpu.upload(address := self.reserve(name, array.nbytes), array)
        return address


@cache
def workspace_of(gpu: Gpu) -> Workspace:
    return Workspace(gpu)
