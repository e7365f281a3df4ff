"""Results on standard output, and notes on standard error."""

import sys


def note(text: str) -> None:
    print(f"diarize: {text}", file=sys.stderr)


def print_text(text: str) -> None:
    """As UTF-8, whatever the locale."""
    sys.stdout.buffer.write(text.encode(errors="replace"))
    sys.stdout.buffer.flush()
