"""Writes sound files."""

from pathlib import Path

import numpy as np
import soundfile

PITCHES = {"buzz": 300, "squeal": 2000}


def write_tone(name, hertz, seconds=0.3, rate=8000, channels=1, **keys):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    tone = 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)
    soundfile.write(name, np.stack([tone] * channels, 1), rate, **keys)


def write_tones(name="clips/{label}/{user}_{take}.wav", users=("fan", "pump"), takes=5, **keys):
    for label, hertz in PITCHES.items():
        for user in users:
            for take in range(takes):
                write_tone(name.format(label=label, user=user, take=take), hertz + 10 * take, **keys)
