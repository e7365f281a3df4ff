"""The exceptions and warnings that callers may want to catch."""


class BackendError(RuntimeError):
    """A backend cannot run here. The message says what is missing."""


class CompileError(BackendError):
    """A kernel did not build. The message holds the command and the compiler's output."""


class TemplateError(CompileError):
    """The fault lies in the template or in what it was built for, and not in the compiler."""


class UnsuitedCallError(BackendError):
    """No variant of a backend can run this call, though some may run others."""


class DeviceMemoryError(BackendError):
    """The GPU has too little free memory."""


class UnreachableDataError(BackendError):
    """The data lies on a GPU and cannot be fetched, which is no fault of the backend that asked for it."""


class StoreError(RuntimeError):
    """The tuning database cannot be used."""


class FallbackWarning(UserWarning):
    """The work goes on, more slowly, without something that it would rather have."""
