"""`python -m diarizer` is the `diarize` command."""

from diarizer.cli import main

if __name__ == "__main__":
    main()
