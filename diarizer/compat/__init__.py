"""The import paths of the first release. Nothing else in the package uses them, or knows of them."""

from diarizer.compat.prior import keep_old_prior
from gmmspec.moved import keep_old_paths

# For each old module, the modules that have its names now. A name that changed is written as OLD=NEW.
_MOVED = {
    "annotations": {"transcripts.annotations": "Row read_rttm read_regions regions_of", "text": "read_text"},
    "arrays.cli": {
        "cli.sources": "ArrayFile Sources Backend",
        "cli.locate": "locate",
        "cli.separate": "separate",
    },
    "arrays.listening": {"features.recording": "Signatures=SteeredResponses", "compat.adapters": "Listener"},
    "arrays.picture": {"output.azimuths": "draw_track"},
    "arrays.seated": {"compat.adapters": "SeatedModel"},
    "arrays.seats": {"arrays.locations": "Seats=Locations find_seats=find_locations"},
    "arrays.stft": {"arrays.stft": "in_whole=padded_to_multiple"},
    "audio": {
        "audio.recording": "MOST_HOURS MOST_CHANNELS path_of label_of refuse_if_too_long",
        "audio.samples": "check_rate as_float finite as_frame",
        "audio.resample": "drained",
        "compat.adapters": "mono",
        "audio.channels": "mixed",
        "audio.wav": "wav_writer",
    },
    "batch": {
        "corpus.jobs": "STANDARD_STREAM Job find_jobs one_job as_file",
        "corpus.destination": "ResultFolder Destination",
    },
    "bayes": {"speakers.bayes": "Speaker staying=stay_probabilities", "compat.adapters": "BayesModel"},
    "commands": {
        "cli.common": "PriorFile Workers Scheduler summarise exit_if_failed",
        "output.console": "note print_text",
    },
    "cues": {
        "segmentation.cues": "STEP=CUE_FRAMES BANDS=TELEPHONE_BANDS noise_floor cues_above_noise speech_cues"
    },
    "feature_files": {"features.files": "is_feature_file read_features"},
    "features": {
        "features.filterbank": "HOP WINDOW=FRAME_SAMPLES BANDS SILENCE bands_between log_energies",
        "features.spectrogram": "Floored without_holes",
        "features.cepstral": "deltas gaussianize",
        "features.windows": "running_mean",
    },
    "live.access": {"server.access": "is_loopback objection"},
    "live.cli": {"cli.common": "Token Positive", "cli.serve": "serve", "cli.stream": "stream"},
    "live.client": {"server.client": "Event socket_url paced converse"},
    "live.connection": {"server.connection": "MOST_MESSAGE_BYTES stream"},
    "live.hearing": {"live.frontend": "STEP Excerpt Ear=FrontEnd embed hear=step_together"},
    "live.pcm": {"audio.pcm": "ENCODINGS Converter"},
    "live.review": {"compat.adapters": "USUAL_CEPSTRUM live_offset"},
    "live.server": {"server.app": "serve"},
    "live.service": {"server.service": "Limits Service", "compat.adapters": "ModelOptions=model_options"},
    "live.session": {"compat.adapters": "Models=models"},
    "live.stages": {"server.workers": "LOWEST_PRIORITY quiet_threads Scorer Reviewers warm_up"},
    "live.upload": {"server.upload": "upload"},
    "output.formats": {"compat.adapters": "SUFFIXES COMBINABLE"},
    "output.text": {"text": "without_controls one_line printable"},
    "paper": {"speakers.paper": "CEPSTRA Speaker PaperModel"},
    "pipeline": {
        "compat.adapters": "speaker_range check_channels speaker_model",
        "speakers.labels": "clustered",
    },
    "recognition.cli": {
        "cli.common": "Folder=VoicesFolder",
        "cli.voices": "voices_app list_ remove",
        "cli.enroll": "enroll",
        "cli.identify": "identify",
    },
    "repeats": {"speakers.repeats": "first_hearings=first_occurrences"},
    "result": {"output.diarization": "Diarization"},
    "scoring": {"transcripts.scoring": "Span Errors errors", "corpus.scoring": "score_files table"},
    "speech": {
        "segmentation.speech": "MOST_EVIDENCE THRESHOLD ratios smoothed is_certain decided find_speech"
    },
    "transcripts": {
        "transcripts.lines": "Piece Line",
        "transcripts.reader": "read_transcript",
        "transcripts.attribution": "attribute",
    },
    "turns": {
        "result": "DiarizationWarning Turn Utterance joined",
        "features.windows": "runs split_evenly",
        "segmentation.turns": "stretches=labelled_turns turns_from",
    },
    "voices": {
        "features.embedding": "BLOCK WINDOW=UNIT_FRAMES Blocks Background VoiceSpace",
        "features.voice": "MARGIN Features=VoiceFeatures mean_cepstrum voice_features features_of",
    },
}


def _homes(moved: dict[str, str]) -> dict[str, str]:
    homes = {}
    for module, names in moved.items():
        for name in names.split():
            old, _, new = name.partition("=")
            homes[old] = f"diarizer.{module}:{new or old}"
    return homes


def keep_old_programs_working() -> None:
    keep_old_paths({f"diarizer.{module}": _homes(moved) for module, moved in _MOVED.items()})
    keep_old_prior()
