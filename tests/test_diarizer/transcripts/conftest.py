import json

import pytest

from diarizer.transcripts.reader import read_transcript


@pytest.fixture
def read(tmp_path):
    def read(content):
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        (tmp_path / "transcript").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_transcript(tmp_path / "transcript")

    return read
