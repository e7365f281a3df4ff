"""The backend protocol over the driver."""

from collections.abc import Callable

import numpy as np

from gmmspec.backends.cuda.driver import Module, open_gpu
from gmmspec.backends.protocol import Call, Device
from gmmspec.jit.render import Context, TemplateFile


class CudaBackend:
    """It holds a template to no prototype, since CUDA code has its own types for complex numbers and vectors."""

    name = "cuda"

    def device(self) -> Device:
        gpu = open_gpu()
        gpu.find_compiler()
        return Device(gpu.name, gpu.architecture)

    def seconds(self, job: Callable[[], object]) -> float:
        with (gpu := open_gpu()).active():
            return gpu.seconds(job)

    def render(self, template: TemplateFile, context: Context, function: str, parameters: str | None) -> str:
        return template.render(context)

    def load(self, template: TemplateFile, context: Context, function: str, parameters: str | None) -> Module:
        return Module(template, context)

    def launch(self, program: Module, call: Call) -> None:
        """Copy the arrays to the device, run the function on the copies, and copy back what it wrote."""
        if 0 in call.blocks:
            return
        arrays = {id(each): each for each in call.arguments if isinstance(each, np.ndarray)}
        with (gpu := open_gpu()).active():
            buffers = {key: gpu.allocate(array.nbytes) for key, array in arrays.items()}
            for key, array in arrays.items():
                gpu.upload(buffers[key].address, array)
            values = [
                buffers[id(each)].address if isinstance(each, np.ndarray) else 0 if each is None else each
                for each in call.arguments
            ]
            gpu.function(program, call.function)((*call.blocks, 1)[:3], call.threads, 0, *values)
            for array in call.written:
                array[...] = gpu.download(buffers[id(array)].address, array.shape, array.dtype)
