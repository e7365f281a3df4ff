"""Programs that were written against the first release keep working."""

import pickle
from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest
from support import EXAMPLE, STORED, finish, start_python

import diarizer

# What each module defined, apart from its private names and a type variable.
RELEASED = {
    "diarizer": "Diarization DiarizationWarning LiveTurn Stream Turn Utterance Voices WordRecognizer diarize",
    "diarizer.annotations": "Row read_text read_rttm read_regions regions_of",
    "diarizer.arrays": "Source locate separate track",
    "diarizer.arrays.cli": "ArrayFile Sources Backend locate separate",
    "diarizer.arrays.geometry": "SPEED_OF_SOUND unit_vectors Geometry ArraySpec as_geometry",
    "diarizer.arrays.listening": "Signatures nearness Listener",
    "diarizer.arrays.music": "MOST_SOURCES WINDOW_SECONDS Source Cells check_count Music locate track",
    "diarizer.arrays.picture": "draw_track",
    "diarizer.arrays.seated": "SeatedModel",
    "diarizer.arrays.seats": "Seats find_seats",
    "diarizer.arrays.separation": "check_separable separate",
    "diarizer.arrays.stft": "Stft in_whole phases_only loudness",
    "diarizer.audio": "Recording RATE MOST_HOURS MOST_CHANNELS sound_files path_of label_of refuse_if_too_long check_rate as_float finite as_frame drained mono read_channels mixed read_audio wav_writer",
    "diarizer.batch": "STANDARD_STREAM Job find_jobs one_job as_file ResultFolder Destination",
    "diarizer.bayes": "Speaker staying BayesModel",
    "diarizer.cli": "app run score train main",
    "diarizer.cluster": "Speaker SpeakerModel cluster",
    "diarizer.commands": "PriorFile Workers Scheduler note print_text summarise exit_if_failed",
    "diarizer.corpus": "Outcome outcomes deliver_all",
    "diarizer.cues": "STEP BANDS noise_floor cues_above_noise speech_cues",
    "diarizer.feature_files": "is_feature_file read_features",
    "diarizer.features": "HOP WINDOW BANDS FRAME_RATE SILENCE bands_between log_energies Spectrogram Floored without_holes cepstra deltas running_mean gaussianize",
    "diarizer.live.access": "is_loopback objection",
    "diarizer.live.cli": "Token Positive serve stream",
    "diarizer.live.client": "Event socket_url paced converse",
    "diarizer.live.connection": "MOST_MESSAGE_BYTES stream",
    "diarizer.live.hearing": "STEP Excerpt Ear embed hear",
    "diarizer.live.memory": "CAPACITY Memory",
    "diarizer.live.pcm": "ENCODINGS Converter",
    "diarizer.live.review": "USUAL_CEPSTRUM live_offset Snapshot Review review",
    "diarizer.live.server": "serve",
    "diarizer.live.service": "Limits ModelOptions Service",
    "diarizer.live.session": "LiveTurn Models Session advance",
    "diarizer.live.stages": "LOWEST_PRIORITY quiet_threads Scorer Reviewers warm_up",
    "diarizer.live.stream": "Stream",
    "diarizer.live.tracker": "Tracker",
    "diarizer.live.upload": "upload",
    "diarizer.output.formats": "Format SUFFIXES COMBINABLE spreadsheet_cell as_document format_of render",
    "diarizer.output.pictures": "COLOURS TICK_SECONDS clock timeline_svg",
    "diarizer.output.report": "report",
    "diarizer.output.terminal": "show_summary",
    "diarizer.output.text": "without_controls one_line printable",
    "diarizer.paper": "CEPSTRA Speaker PaperModel",
    "diarizer.pipeline": "Method Regions Spans Progress PAUSE_WITHIN_TURN speaker_range check_channels speaker_model clustered diarize",
    "diarizer.prior": "Prior as_prior",
    "diarizer.recognition.cli": "Folder voices_app enroll list_ remove identify",
    "diarizer.recognition.lpc": "predictors lpc_cepstra word_features",
    "diarizer.recognition.speakers": "THRESHOLD Enrolment Match speaker_frames enrolment_of Recognizer",
    "diarizer.recognition.store": "tidy_name identify_with Voices as_recognizer",
    "diarizer.recognition.words": "features_of WordRecognizer",
    "diarizer.repeats": "first_hearings",
    "diarizer.result": "Diarization",
    "diarizer.scoring": "Span Errors errors score_files table",
    "diarizer.speech": "MOST_EVIDENCE THRESHOLD ratios smoothed is_certain decided find_speech",
    "diarizer.training.prior": "Take train_prior",
    "diarizer.training.simulate": "OTHER_SPEEDS at_speed audible room_response steady_noise in_a_room near_and_far scene",
    "diarizer.transcripts": "Piece Line read_transcript attribute",
    "diarizer.turns": "DiarizationWarning Turn Utterance runs split_evenly stretches turns_from joined",
    "diarizer.voices": "BLOCK WINDOW MARGIN Features Blocks mean_cepstrum voice_features features_of Background VoiceSpace",
}
PICKLED_RESULT = (
    b"ccopy_reg\n_reconstructor\np0\n(cdiarizer.result\nDiarization\np1\nc__builti"
    b"n__\nobject\np2\nNtp3\nRp4\n(dp5\nVturns\np6\n(g0\n(cdiarizer.turns\nTurn\np7\ng2\n"
    b"Ntp8\nRp9\n(dp10\nVstart\np11\nF0.5\nsVend\np12\nF2.0\nsVspeaker\np13\nVAnn\np14\ns"
    b"Vconfidence\np15\nF0.9\nsbtp16\nsVname\np17\nVtalk\np18\nsVduration\np19\nF3.0\ns"
    b"Vtranscript\np20\n(g0\n(cdiarizer.turns\nUtterance\np21\ng2\nNtp22\nRp23\n(dp24"
    b"\ng11\nF0.5\nsg12\nF2.0\nsg13\ng14\nsVtext\np25\nVHello\np26\nsbtp27\nsVsound\np28\n"
    b"Nsb."
)


@pytest.mark.parametrize("module", RELEASED)
def test_every_name_imports(module):
    assert [name for name in RELEASED[module].split() if not hasattr(import_module(module), name)] == []


def test_modules_are_attributes_and_nothing_heavy_is_imported():
    out, _ = finish(
        start_python("""
            import sys, diarizer
            print(diarizer.speech.find_speech.__name__, diarizer.turns.Turn is diarizer.Turn)
            import diarizer.cli
            print(*{"aiohttp", "dask", "matplotlib", "pandas", "scipy", "sklearn", "sqlalchemy"} & set(sys.modules))
        """)
    )
    assert out.split() == ["find_speech", "True"]


def test_the_adapters_need_no_extra():
    out, _ = finish(
        start_python("""
            import sys
            sys.modules["threadpoolctl"] = sys.modules["aiohttp"] = None
            from diarizer.pipeline import speaker_model
            print(speaker_model.__name__)
        """)
    )
    assert out.split() == ["speaker_model"]


@pytest.mark.parametrize("method", ["bayes", "paper"])
def test_the_steps_of_the_notebook(method):
    from diarizer.speech import find_speech

    from diarizer.audio import read_audio
    from diarizer.cluster import cluster
    from diarizer.features import Spectrogram
    from diarizer.pipeline import speaker_model
    from diarizer.prior import Prior

    spectrogram, prior = Spectrogram(read_audio(EXAMPLE)), Prior.load()
    speech = find_speech(spectrogram, prior)
    *_, speakers = cluster(model := speaker_model(spectrogram, speech, method, prior))
    assert len(speakers) == 3
    assert len(model.labels(speakers)[0]) == speech.sum()


def test_the_old_ways_to_build_a_speaker_model():
    from diarizer.arrays.listening import Listener
    from diarizer.bayes import BayesModel
    from diarizer.speech import find_speech

    from diarizer.features import Spectrogram
    from diarizer.pipeline import clustered
    from diarizer.prior import Prior

    listener, prior = Listener(None, "auto"), Prior.load()
    spectrogram = Spectrogram(listener.sound(EXAMPLE, None))
    blocks = prior.voice.embed(spectrogram, find_speech(spectrogram, prior))
    assert listener.signatures() is None
    assert len(clustered(BayesModel(blocks, prior.voice.spread, 4), 4)) == 4


def test_nearness_without_a_listener():
    from diarizer.arrays.listening import nearness

    from diarizer.arrays.geometry import Geometry

    assert nearness(None, 256).shape == (256, 256)
    assert nearness(None, 256).sum() == pytest.approx(1185.8639)
    assert nearness(Geometry([[0, 0], [0.1, 0], [0, 0.1]]), 0).sum() == pytest.approx(1152.5091)


def test_helpers_take_their_old_arguments(tmp_path):
    from diarizer.batch import Destination, Job
    from diarizer.live.hearing import Ear
    from diarizer.live.stages import Reviewers

    from diarizer.live.memory import Memory

    assert not Ear(Memory()).ready
    Reviewers(None, "auto").close()
    destination = Destination(str(tmp_path), None, "rttm", True, set())
    assert not destination.holds(Job(EXAMPLE, "talk"))
    destination.add(diarizer.Diarization((), "talk", 1))
    assert destination.holds(Job(EXAMPLE, "talk"))


def test_a_prior_with_its_five_fields():
    from diarizer.prior import Prior

    prior = Prior.load()
    rebuilt = Prior(prior.speech, prior.nonspeech, prior.voice, prior.everyone, "mine")
    np.testing.assert_equal(rebuilt.merge_rule.to_arrays(), prior.merge_rule.to_arrays())
    assert rebuilt.speech_rule == prior.speech_rule
    np.testing.assert_array_equal(rebuilt.usual_cepstrum, prior.usual_cepstrum)
    first = Prior.load(STORED / "prior-1.npz")
    rebuilt = Prior(first.speech, first.nonspeech, first.voice, first.everyone, "mine")
    np.testing.assert_equal(rebuilt.merge_rule.to_arrays(), first.merge_rule.to_arrays())
    assert rebuilt.speech_rule is None
    assert replace(prior, everyone=prior.speech).everyone is prior.speech
    assert (
        Prior(first.speech, first.nonspeech, first.voice, everyone=first.speech, credit="").usual_cepstrum
        is None
    )


def test_a_pickled_result_loads_and_writes():
    result = pickle.loads(PICKLED_RESULT)
    said = (diarizer.Utterance(0.5, 2.0, "Ann", "Hello"),)
    assert result == diarizer.Diarization((diarizer.Turn(0.5, 2.0, "Ann", 0.9),), "talk", 3.0, said)
    assert result.to_text("text") == "[0:00 - 0:02] Ann: Hello\n"
