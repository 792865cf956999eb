"""Reads sound files as log-mel spectrograms of one length. Those are signals, with a channel for each band."""

from __future__ import annotations

import math
import re
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Iterator, NamedTuple

import numpy as np
import psutil
import soundfile
import torch

from .bad_data import BadData
from .dataset import Dataset, Notes, Options
from .files import SOUND_SUFFIXES
from .listing import Labelled, Listing, Medium
from .log_mel import BANDS, LogMel, frame_count
from .media import as_dataset, list_files
from .phrases import counted, some_of

_SOUND = Medium("sound", "not a sound", SOUND_SUFFIXES)
_USUAL_RATE = 16_000
_RATES = (1000, 768_000)
_COVERED = 0.95  # the share of the recordings that the default duration holds whole
_LONGEST_DEFAULT_S = 10
_STEPS = 1024  # Values are rounded to this fraction, so that every processor gets the same ones and the same hash.
_MOST_OF_MEMORY = 0.5


class _Recording(NamedTuple):
    file: Labelled
    rate: int
    seconds: float
    is_cut_off: bool


def read_sounds(path: Path, options: Options) -> Dataset:
    notes = Notes()
    listing = list_files(path, options, _SOUND, notes)
    recordings = list(_survey(listing))
    listing.require_some([each.file for each in recordings])
    rate = options.sample_rate or min(_USUAL_RATE, *(each.rate for each in recordings))
    lengths = sorted(each.seconds for each in recordings)
    usual = lengths[math.ceil(_COVERED * len(lengths)) - 1]
    duration = options.duration or min(_LONGEST_DEFAULT_S, math.ceil(round(usual, 2)) or 1)
    samples = round(duration * rate)
    _warn(listing, recordings, rate, duration, notes)
    x = _empty_samples(len(recordings), frame_count(rate, samples))
    for place, recording in enumerate(recordings):
        with listing.naming(recording.file):
            x[place] = read_sound(recording.file.path, rate, samples)
    dataset = as_dataset(x, [each.file for each in recordings], "signal", options, listing)
    dataset.sound = {"rate": rate, "samples": samples}
    return dataset


def read_sound(path: Path, rate: int, samples: int) -> np.ndarray:
    """Returns bands x frames for a file of any rate, as `LogMel(rate)` would for its first `samples` at that rate."""
    with _opened(path) as file:
        front_end = _front_end(file.samplerate, rate)
        waveform = _waveform(file, front_end.samples_for(frame_count(rate, samples)))
    with _one_thread():
        spectrogram = front_end(torch.from_numpy(waveform)[None])[0].numpy()
    return (np.round(spectrogram * _STEPS) / _STEPS).astype(np.float32)


@lru_cache(maxsize=8)
def _front_end(own_rate: int, rate: int) -> LogMel:
    return LogMel(own_rate, rate / 2, torch.float64)


@contextmanager
def _one_thread() -> Iterator[None]:
    """A run may be forked from this process, and would hang if torch had started its threads."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def _opened(path: Path) -> Iterator[soundfile.SoundFile]:
    try:
        with path.open("rb") as stream, soundfile.SoundFile(stream.fileno(), closefd=False) as file:
            if not _RATES[0] <= file.samplerate <= _RATES[1]:
                problem = f"has {file.samplerate:,} samples a second, and a sound has {_RATES[0]:,} to {_RATES[1]:,}"
                raise BadData(problem, "Give a slower signal as a table, with data.window.")
            yield file
    except RuntimeError as error:
        reason = str(error).rpartition(": ")[2]
        raise BadData(f"cannot be read as a sound: {reason}", "Replace or remove it.") from None


def _waveform(file: soundfile.SoundFile, samples: int) -> np.ndarray:
    """Returns the mean of the channels, cut or padded with silence. Whole numbers are scaled to lie from -1 to 1."""
    waveform = file.read(samples, "float64", always_2d=True, fill_value=0).mean(1)
    if not np.isfinite(waveform).all():
        raise BadData("holds NaN or infinite values", "Replace or remove it.")
    return waveform


def _survey(listing: Listing) -> Iterator[_Recording]:
    """Reads the header of each file, and leaves out those that hold no sound."""
    for file in listing.files:
        if file.path.suffix.lower() not in SOUND_SUFFIXES:
            listing.skip([file.path], _SOUND.otherwise)
            continue
        recording = None
        if file.path.stat().st_size:
            with listing.naming(file), _opened(file.path) as sound:
                is_cut_off = bool(re.search(r"^data : \d+ \(should be", sound.extra_info, re.MULTILINE))
                recording = _Recording(file, sound.samplerate, sound.frames / sound.samplerate, is_cut_off)
        if recording and recording.seconds:
            yield recording
        else:
            listing.skip([file.path], "empty")


def _warn(listing: Listing, recordings: list[_Recording], rate: int, duration: float, notes: Notes) -> None:
    def examples(chosen: list[_Recording]) -> str:
        return f"They are {some_of([listing.name_of(each.file.path) for each in chosen], 3)}."

    cut_off = [each for each in recordings if each.is_cut_off]
    if cut_off:
        warning = f"Some sounds end before their headers say, and are read as far as they go: {len(cut_off):,} in all."
        notes.warn(warning, examples(cut_off))
    longer = [each for each in recordings if round(each.seconds, 2) > duration]
    lost = sum(each.seconds - duration for each in longer) / sum(each.seconds for each in recordings)
    if lost > 1 - _COVERED:
        notes.warn(
            f"Only the first {duration:g} s of each sound are used, which cuts {counted(len(longer), 'files')} short "
            f"and leaves out {lost:.0%} of the sound. Raise data.duration, or cut long recordings into several files.",
            examples(longer),
        )
    slowest = min(each.rate for each in recordings)
    if slowest < max(rate, *(min(each.rate, _USUAL_RATE) for each in recordings)):
        notes.warn(
            f"Some sounds have only {slowest:,} samples a second, and so nothing above {slowest // 2:,} Hz. "
            f"All are read up to {rate // 2:,} Hz, which is half of data.sample_rate.",
            examples([each for each in recordings if each.rate == slowest]),
        )


def _empty_samples(count: int, frames: int) -> np.ndarray:
    size = 2 * count * BANDS * frames * 4  # Splitting them makes one copy.
    memory = psutil.virtual_memory().total
    if size > _MOST_OF_MEMORY * memory:
        raise BadData(
            f"its samples would take {size / 1e9:.1f} GB, over half of the {memory / 1e9:.1f} GB of memory",
            "Lower data.duration, or read fewer files.",
        )
    return np.empty((count, BANDS, frames), np.float32)
