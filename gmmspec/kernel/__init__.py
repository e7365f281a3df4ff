"""The specializer: one declaration makes a kernel, and all else follows from it. docs/kernels.md teaches this."""

from gmmspec.kernel.interface import Kernel
from gmmspec.kernel.parameters import Constant, In, InOut, Out, Parameter, Scalar, Scratch, Size, Values
from gmmspec.kernel.template import Launch, Template
from gmmspec.tuning.problem import Problem, Variant

__all__ = [
    "Constant",
    "In",
    "InOut",
    "Kernel",
    "Launch",
    "Out",
    "Parameter",
    "Problem",
    "Scalar",
    "Scratch",
    "Size",
    "Template",
    "Values",
    "Variant",
]
