"""Every import path of release 0.1 that has since moved, and where it went. Nothing new belongs here.

A name whose arguments have changed leads to an adapter in this package.
"""

from diarizer.compat.prior import keep_old_prior
from diarizer.compat.review import keep_old_review
from gmmspec.moved import keep_old_paths, now_in

OLD_PATHS = {
    "diarizer.annotations": {
        **now_in("diarizer.transcripts.annotations", "Row read_rttm read_regions regions_of"),
        "read_text": "diarizer.text",
    },
    "diarizer.arrays.cli": {
        **now_in("diarizer.cli.sources", "ArrayFile Sources Backend"),
        "locate": "diarizer.cli.locate",
        "separate": "diarizer.cli.separate",
    },
    "diarizer.arrays.listening": {
        "Signatures": "diarizer.features.recording:SteeredResponses",
        **now_in("diarizer.compat.adapters", "Listener nearness"),
    },
    "diarizer.arrays.picture": {"draw_track": "diarizer.output.azimuths"},
    "diarizer.arrays.seated": {"SeatedModel": "diarizer.compat.adapters"},
    "diarizer.arrays.seats": {
        "Seats": "diarizer.arrays.locations:Locations",
        "find_seats": "diarizer.arrays.locations:find_locations",
    },
    "diarizer.arrays.stft": {"in_whole": "diarizer.arrays.stft:padded_to_multiple"},
    "diarizer.audio": {
        **now_in("diarizer.audio.recording", "MOST_HOURS MOST_CHANNELS path_of label_of refuse_if_too_long"),
        **now_in("diarizer.audio.samples", "check_rate as_float finite as_frame"),
        "drained": "diarizer.audio.resample",
        "mono": "diarizer.compat.adapters",
        "mixed": "diarizer.audio.channels",
        "wav_writer": "diarizer.audio.wav",
    },
    "diarizer.batch": {
        **now_in("diarizer.corpus.jobs", "STANDARD_STREAM Job find_jobs one_job as_file"),
        "ResultFolder": "diarizer.corpus.destination",
        "Destination": "diarizer.compat.adapters",
    },
    "diarizer.bayes": {
        "Speaker": "diarizer.speakers.pairs",
        "staying": "diarizer.speakers.bayes:stay_probabilities",
        "BayesModel": "diarizer.compat.adapters",
    },
    "diarizer.commands": {
        **now_in("diarizer.cli.common", "PriorFile Workers Scheduler summarise exit_if_failed"),
        **now_in("diarizer.output.console", "note print_text"),
    },
    "diarizer.cues": {
        **now_in("diarizer.segmentation.cues", "noise_floor cues_above_noise speech_cues"),
        "STEP": "diarizer.segmentation.cues:CUE_FRAMES",
        "BANDS": "diarizer.segmentation.cues:TELEPHONE_BANDS",
    },
    "diarizer.feature_files": now_in("diarizer.features.files", "is_feature_file read_features"),
    "diarizer.features": {
        **now_in("diarizer.features.filterbank", "HOP BANDS SILENCE bands_between log_energies"),
        "WINDOW": "diarizer.features.filterbank:FRAME_SAMPLES",
        **now_in("diarizer.features.spectrogram", "Floored without_holes"),
        **now_in("diarizer.features.cepstral", "deltas gaussianize"),
        "running_mean": "diarizer.features.windows",
    },
    "diarizer.live.access": now_in("diarizer.server.access", "is_loopback objection"),
    "diarizer.live.cli": {
        **now_in("diarizer.cli.common", "Token Positive"),
        "serve": "diarizer.cli.serve",
        "stream": "diarizer.cli.stream",
    },
    "diarizer.live.client": now_in("diarizer.server.client", "Event socket_url paced converse"),
    "diarizer.live.connection": now_in("diarizer.server.connection", "MOST_MESSAGE_BYTES stream"),
    "diarizer.live.hearing": {
        **now_in("diarizer.live.frontend", "STEP Excerpt embed"),
        "hear": "diarizer.live.frontend:step_together",
        "Ear": "diarizer.compat.adapters",
    },
    "diarizer.live.pcm": now_in("diarizer.audio.pcm", "ENCODINGS Converter"),
    "diarizer.live.review": now_in("diarizer.compat.adapters", "USUAL_CEPSTRUM live_offset"),
    "diarizer.live.server": {"serve": "diarizer.server.app"},
    "diarizer.live.service": {
        **now_in("diarizer.server.service", "Limits Service"),
        "ModelOptions": "diarizer.compat.adapters:model_options",
    },
    "diarizer.live.session": {"Models": "diarizer.compat.adapters:models"},
    "diarizer.live.stages": {
        **now_in("diarizer.server.workers", "quiet_threads Scorer"),
        "LOWEST_PRIORITY": "diarizer.server.system",
        "warm_up": "diarizer.compat.adapters:warm_up",
        "Reviewers": "diarizer.compat.adapters:reviewers",
    },
    "diarizer.live.upload": {"upload": "diarizer.server.upload"},
    "diarizer.output.formats": now_in("diarizer.compat.adapters", "SUFFIXES COMBINABLE"),
    "diarizer.output.text": now_in("diarizer.text", "without_controls one_line printable"),
    "diarizer.paper": now_in("diarizer.speakers.paper", "CEPSTRA Speaker PaperModel"),
    "diarizer.pipeline": {
        **now_in("diarizer.compat.adapters", "speaker_range check_channels speaker_model"),
        "clustered": "diarizer.speakers.labels",
        "PAUSE_WITHIN_TURN": "diarizer.segmentation.turns",
    },
    "diarizer.recognition.cli": {
        "Folder": "diarizer.cli.common:VoicesFolder",
        **now_in("diarizer.cli.voices", "voices_app list_ remove"),
        "enroll": "diarizer.cli.enroll",
        "identify": "diarizer.cli.identify",
    },
    "diarizer.repeats": {"first_hearings": "diarizer.speakers.repeats:first_occurrences"},
    "diarizer.result": {"Diarization": "diarizer.output.diarization"},
    "diarizer.scoring": {
        **now_in("diarizer.transcripts.scoring", "Span Errors errors"),
        **now_in("diarizer.corpus.scoring", "score_files table"),
    },
    "diarizer.speech": {
        **now_in("diarizer.segmentation.evidence", "MOST_EVIDENCE ratios"),
        **now_in("diarizer.segmentation.fixed_rule", "THRESHOLD smoothed is_certain decided"),
        "find_speech": "diarizer.segmentation.speech",
    },
    "diarizer.transcripts": {
        **now_in("diarizer.transcripts.lines", "Piece Line"),
        "read_transcript": "diarizer.transcripts.reader",
        "attribute": "diarizer.transcripts.attribution",
    },
    "diarizer.turns": {
        **now_in("diarizer.result", "DiarizationWarning Turn Utterance joined"),
        **now_in("diarizer.features.windows", "runs split_evenly"),
        "turns_from": "diarizer.segmentation.turns",
        "stretches": "diarizer.segmentation.turns:labelled_turns",
    },
    "diarizer.voices": {
        **now_in("diarizer.features.embedding", "BLOCK Blocks Background VoiceSpace"),
        "WINDOW": "diarizer.features.embedding:UNIT_FRAMES",
        **now_in("diarizer.features.voice", "MARGIN mean_cepstrum voice_features features_of"),
        "Features": "diarizer.features.voice:VoiceFeatures",
    },
}


def keep_old_programs_working() -> None:
    keep_old_paths(OLD_PATHS)
    keep_old_prior()
    keep_old_review()
