"""Whatever recorders save. A tone from 1 s to 2 s must come out from 1 s to 2 s."""

import io
import socket
from contextlib import nullcontext
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile
from support import EXAMPLE, assert_refused, command, sound_of

import diarizer
from diarizer import DiarizationWarning
from diarizer.audio import read_audio, recording

pytestmark = pytest.mark.filterwarnings("error::diarizer.DiarizationWarning")


def tone(rate=16_000):
    seconds = np.arange(3 * rate) / rate
    return (0.5 * np.sin(2 * np.pi * 440 * seconds) * (seconds // 1 == 1)).astype(np.float32)


def assert_tone(sound, start=1.0):
    loud = np.flatnonzero(np.abs(sound) > np.abs(sound).max() / 3) / 16_000
    assert (loud[0], loud[-1]) == pytest.approx((start, start + 1), abs=0.03)


def encode(path, codec, rate=48_000, picture=None, delay=0, gap=0):
    with av.open(path, "w") as container:
        video = picture and container.add_stream(
            picture, rate=5, width=32, height=32, pix_fmt="rgb24" if picture == "png" else "yuv420p"
        )
        stream = codec and container.add_stream(codec, rate=rate, layout="mono")
        if picture == "png":
            video.disposition = av.stream.Disposition.attached_pic.value
        for index in range(0 if not video else 1 if picture == "png" else 20):
            frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
            frame.pts = index
            container.mux(video.encode(frame))
        if video:
            container.mux(video.encode(None))
        for first in range(0, 3 * rate if codec else 0, rate // 2):
            frame = av.AudioFrame.from_ndarray(tone(rate)[None, first : first + rate // 2], "flt", "mono")
            frame.sample_rate, frame.time_base, frame.pts = (
                rate,
                Fraction(1, rate),
                first + int((delay + gap * (first > 0)) * rate),
            )
            container.mux(stream.encode(frame))
        if codec:
            container.mux(stream.encode(None))
    return path


@pytest.mark.parametrize(
    ("container", "subtype", "rate", "channels"),
    [
        ("WAV", "PCM_U8", 8000, 1), ("WAV", "PCM_16", 44_100, 2), ("WAV", "PCM_24", 96_000, 3), ("WAV", "PCM_32", 11_025, 1),
        ("WAV", "FLOAT", 16_000, 8), ("WAV", "DOUBLE", 22_050, 1), ("WAV", "ULAW", 8000, 2), ("WAVEX", "PCM_16", 48_000, 6),
        ("WAV", "PCM_16", 16_000, 60), ("RF64", "PCM_16", 48_000, 2), ("FLAC", "PCM_24", 32_000, 8), ("NIST", "PCM_16", 16_000, 2),
        ("NIST", "ULAW", 8000, 1), ("OGG", "VORBIS", 44_100, 2), ("AIFF", "PCM_16", 44_100, 1), ("MP3", "MPEG_LAYER_III", 44_100, 2),
    ],
)  # fmt: skip
def test_files_with_the_sound_on_their_last_channel_only(tmp_path, container, subtype, rate, channels):
    samples = np.zeros((3 * rate, channels), np.float32)
    samples[:, -1] = tone(rate)
    soundfile.write(path := tmp_path / "no suffix", samples, rate, subtype, format=container)
    assert_tone(sound := sound_of(path))
    assert len(sound) == pytest.approx(48_000, abs=400)
    assert np.concatenate(list(read_audio(path, channel=channels))).max() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("name", "codec", "options", "start"),
    [
        ("a.m4a", "aac", {}, 1),
        ("a.opus", "libopus", {}, 1),
        ("a.webm", "libopus", {}, 1),
        ("cover.mp3", "libmp3lame", {"picture": "png"}, 1),
        ("video.mp4", "aac", {"picture": "mpeg4"}, 1),
        ("late sound.mkv", "pcm_s16le", {"picture": "mpeg4", "delay": 0.7}, 1.7),
        ("dropout.mka", "pcm_s16le", {"gap": 2}, 3),
    ],
)
def test_times_are_a_players(tmp_path, name, codec, options, start):
    assert_tone(sound_of(encode(tmp_path / name, codec, **options)), start)


def wav_bytes(samples):
    soundfile.write(file := io.BytesIO(), samples, 16_000, "PCM_16", format="WAV")
    return file.getvalue()


@pytest.mark.parametrize(("name", "codec"), [("a.flv", "aac"), ("a.mpg", "mp2")])
def test_formats_whose_header_lists_no_tracks(tmp_path, name, codec):
    assert sound_of(encode(tmp_path / name, codec)).max() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("size", [b"\xff\xff\xff\xff", b"\0\0\0\0"])
def test_a_wav_streamed_with_no_length(size):
    content = wav_bytes(tone())
    assert_tone(sound_of(io.BytesIO(content[:4] + size + content[8:40] + size + content[44:])))


def test_channels_that_cancel():
    assert sound_of(io.BytesIO(wav_bytes(np.column_stack([tone(), -tone()])))).max() > 0.45


@pytest.mark.parametrize(
    "array",
    [
        tone(44_100),
        (tone(44_100) * 32_767).astype(np.int16),
        np.array([tone(44_100)] * 2),
        np.array([tone(44_100)] * 2).T,
    ],
)
def test_arrays(array):
    assert_tone(sound := np.concatenate(list(read_audio(array, sample_rate=44_100))))
    assert sound.max() == pytest.approx(0.5, abs=0.02)


def test_an_array_and_a_file_object_give_the_files_turns():
    expected = diarizer.diarize(EXAMPLE).turns
    assert diarizer.diarize(sound_of(EXAMPLE), sample_rate=16_000).turns == expected
    assert diarizer.diarize(io.BytesIO(EXAMPLE.read_bytes())).turns == expected
    with pytest.raises(ValueError, match="sample_rate"):
        diarizer.diarize(tone())


@pytest.mark.parametrize("container", ["WAV", "FLAC", "MP3"])
def test_a_truncated_file_gives_what_it_holds(tmp_path, container):
    soundfile.write(path := tmp_path / "cut", np.tile(tone(), 10), 16_000, format=container)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.warns(DiarizationWarning, match="cut short"):
        assert len(sound_of(path)) / 16_000 == pytest.approx(15, abs=2)


def test_files_without_sound_get_one_line(tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "notes.mp3").write_text("Minutes of the meeting\n" * 50)
    encode(tmp_path / "silent.mp4", None, picture="mpeg4")
    for name, cause in {
        "empty.wav": "is empty",
        "notes.mp3": "not a sound file",
        "silent.mp4": "no sound track",
    }.items():
        assert_refused(command("diarize", tmp_path / name), cause)


def test_nothing_makes_the_decoder_open_a_url_or_another_file(tmp_path):
    (tmp_path / "other.wav").write_bytes(wav_bytes(tone()))
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.mp3"
        with pytest.raises(FileNotFoundError):
            sound_of(url)
        lists = [
            f"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:3,\n{url}\n#EXT-X-ENDLIST\n",
            f"ffconcat version 1.0\nfile '{url}'\n",
            "ffconcat version 1.0\nfile other.wav\n",
        ]
        for content in lists:
            (tmp_path / "list.m3u8").write_text(content)
            with pytest.raises(ValueError, match="not a sound file"):
                sound_of(tmp_path / "list.m3u8")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_the_length_limit(monkeypatch):
    monkeypatch.setattr(recording, "MOST_HOURS", 2 / 3600)
    with pytest.raises(ValueError, match="longer than the limit"):
        next(read_audio(io.BytesIO(wav_bytes(tone()))))


def saved(samples, container):
    soundfile.write(file := io.BytesIO(), samples, 16_000, "PCM_16", format=container)
    return file.getvalue()


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64", "W64", "AIFF", "CAF", "AU", "NIST"])
def test_a_header_that_claims_too_little(container):
    sound = np.random.default_rng(0).normal(0, 0.1, (11 * 16_000, 2))
    early, whole = saved(sound[:16_000], container), saved(sound, container)
    header = len(early) - 4 * 16_000
    stale = io.BytesIO(early[:header] + whole[header:])
    # FFmpeg itself reads the last two to their ends.
    noted = (
        nullcontext()
        if container in ("AU", "NIST")
        else pytest.warns(DiarizationWarning, match="longer than its header")
    )
    with noted:
        np.testing.assert_array_equal(sound_of(stale), sound_of(io.BytesIO(whole)))


@pytest.mark.parametrize("name", [b"LIST", b"id3 ", b"_PMX"])
def test_a_large_chunk_after_the_sound_is_no_sound(name):
    content = wav_bytes(tone()) + name + (50_000).to_bytes(4, "little") + bytes(range(250)) * 200
    assert len(sound_of(io.BytesIO(content))) == 48_000


def test_wav_files_that_were_joined_byte_by_byte():
    with pytest.warns(DiarizationWarning, match="another sound file joined"):
        assert len(sound_of(io.BytesIO(2 * wav_bytes(tone())))) == 48_000


def shortened(samples):
    """Shorten's format, version 2, with each block of 256 samples stored without prediction."""

    def rice(value, bits):
        return "0" * (value >> bits) + "1" + format(value % 2**bits, f"0{bits}b")

    def long(value):
        return rice(16, 2) + rice(value, 16)

    # 16-bit little-endian, one channel, the block size, no linear prediction, no mean, no bytes skipped.
    stream = "".join(map(long, (5, 1, 256, 0, 0, 0)))
    for block in samples.reshape(-1, 256).tolist():
        stream += rice(0, 2) + rice(13, 3) + "".join(rice(2 * x if x >= 0 else 2 * ~x + 1, 14) for x in block)
    stream += rice(4, 2)
    stream += "0" * (-len(stream) % 32)
    return b"ajkg\2" + int(stream, 2).to_bytes(len(stream) // 8, "big")


def sphere(coding, content):
    fields = (
        "channel_count -i 1\nsample_count -i 47872\nsample_rate -i 16000\nsample_n_bytes -i 2\n"
        f"sample_byte_format -s2 01\nsample_coding -s{len(coding)} {coding}\nend_head\n"
    )
    return io.BytesIO(f"NIST_1A\n   1024\n{fields}".ljust(1024).encode() + content)


def test_sphere_that_is_compressed_with_shorten():
    content = shortened((tone()[:47_872] * 32_767).astype(np.int16))
    assert_tone(sound_of(sphere("pcm,embedded-shorten-v2.00", content)))
    for coding in ("ulaw,embedded-shorten-v2.00", "pcm,embedded-wavpack-1.0"):
        with pytest.raises(ValueError, match=f"{coding}.*sph2pipe"):
            sound_of(sphere(coding, content))
    with pytest.raises(ValueError, match="sph2pipe"):
        sound_of(sphere("pcm,embedded-shorten-v1.09", b"ajkg\1" + bytes(9000)))


class Pipe(io.RawIOBase):
    """It cannot seek, and gives few bytes at a time."""

    def __init__(self, content):
        self.content = io.BytesIO(content)

    def read(self, size=-1):
        return self.content.read(min(size, 5 if self.content.tell() < 100 else 4096))


def long_noise(path, codec, **options):
    """Longer than FFmpeg keeps of a pipe, in which it could otherwise still go back."""
    with av.open(path, "w", container_options=options) as container:
        stream = container.add_stream(codec, rate=48_000, layout="mono")
        samples = np.random.default_rng(0).normal(0, 0.1, (1, 12 * 48_000)).astype(np.float32)
        frame = av.AudioFrame.from_ndarray(samples, "flt", "mono")
        frame.sample_rate, frame.pts = 48_000, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


@pytest.mark.parametrize("promptly", [False, True])
@pytest.mark.parametrize(("name", "codec"), [("a.m4a", "alac"), ("a.mov", "pcm_s24le"), ("a.caf", "alac")])
def test_a_pipe_of_a_format_whose_index_comes_last(tmp_path, name, codec, promptly):
    path = long_noise(tmp_path / name, codec)
    piped = np.concatenate(list(read_audio(Pipe(path.read_bytes()), promptly=promptly)))
    np.testing.assert_array_equal(piped, sound_of(path))


@pytest.mark.parametrize(
    "layout", [{"movflags": "faststart"}, {"movflags": "empty_moov", "frag_duration": "500000"}]
)
def test_a_pipe_whose_index_comes_first_is_heard_before_it_ends(tmp_path, layout):
    content = long_noise(tmp_path / "a.m4a", "alac", **layout).read_bytes()
    next(read_audio(pipe := Pipe(content), promptly=True))
    assert pipe.content.tell() < len(content) / 2


def test_tags_that_are_not_utf_8(tmp_path):
    with soundfile.SoundFile(path := tmp_path / "a.wav", "w", 16_000, 1) as file:
        file.title = "cafe!"
        file.write(tone())
    path.write_bytes(path.read_bytes().replace(b"cafe!", b"caf\xe9!"))
    assert_tone(sound_of(path))
