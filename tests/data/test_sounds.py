"""Sound files become log-mel spectrograms."""

import json
import subprocess
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import soundfile
import torch

from fltui_core import InputError, run_scenario
from fltui_core.deploy import requirements
from fltui_core.device.bootstrap import PACKAGE
from fltui_core.device.reading.bad_data import BadData
from fltui_core.device.reading.local_data import open_local_data
from fltui_core.device.reading.log_mel import LogMel
from fltui_core.device.reading.sounds import read_sound
from fltui_core.device.setup.service import Service
from fltui_core.inventory.devices import Device
from fltui_core.remote.device_package import package
from tests.support.reading import data_of, left_out, opened, rows
from tests.support.runs import finished, write_scenario
from tests.support.sounds import PITCHES, write_tone, write_tones
from tests.support.sshd import write_inventory

PATTERN = "clips/{label}/{user}_*.wav"


def test_the_front_end_is_the_usual_log_mel_spectrogram():
    waveform = torch.rand(2, 4000, generator=torch.Generator().manual_seed(0)) - 0.5
    window = torch.hann_window(400)
    power = (torch.stft(waveform, 400, 160, window=window, center=False, return_complex=True) / window.sum()).abs() ** 2
    edges = 700 * (10 ** (torch.linspace(0, 2595 * np.log10(1 + 8000 / 700), 42)[:, None] / 2595) - 1)
    hertz = torch.linspace(0, 8000, 201)
    rising = (hertz - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - hertz) / (edges[2:] - edges[1:-1])
    expected = torch.log(torch.minimum(rising, falling).clamp(min=0) @ power + 1e-10)
    torch.testing.assert_close(LogMel(16_000)(waveform), expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        *(("a.wav", {"subtype": subtype}) for subtype in ("PCM_U8", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW")),
        *(("a.wav", {"rate": rate}) for rate in (11_025, 16_000, 44_100)),
        ("a.WAV", {"channels": 2}),
        ("a.wav", {"channels": 6, "format": "WAVEX"}),
        ("a.flac", {}),
    ],
)
def test_one_sound_gives_the_same_values_however_it_is_stored(name, keys):
    write_tone("plain.wav", 1000)
    write_tone(name, 1000, **keys)
    plain, other = (read_sound(Path(file), 8000, 2000) for file in ("plain.wav", name))
    assert plain.shape == other.shape == (40, 23) and (plain.argmax(0) == 18).all()
    np.testing.assert_allclose(np.exp(other), np.exp(plain), atol=0.002)


@pytest.mark.parametrize(("dataset", "users"), [("clips", []), (PATTERN, ["fan", "pump"])])
def test_sounds_are_read_from_folders_or_by_a_pattern(dataset, users):
    write_tones()
    data = data_of(dataset)
    assert (data.class_names, data.description.client_users, data.warnings) == (list(PITCHES), users, [])
    assert (data.spec["kind"], data.spec["shape"]) == ("signal", [40, 98])
    assert data.preparation()["sound"] == {"rate": 8000, "samples": 8000}
    assert ((data.test.x[:, :, 0].argmax(1) > 20) == data.test.y).all() and len(data.test) == 4


def test_the_test_set_is_some_of_the_files_or_whole_users():
    write_tones(users=("fan", "pump", "saw"))
    Path("clips/buzz/fan_0.wav").rename("clips/buzz/fan_0.WAV")
    takes = data_of(PATTERN, 3, test="*/*_[01].wav")
    assert (takes.description.train, takes.held_out(0).y.tolist()) == (18, [0, 0, 1, 1])
    for keys in ({"test": "*/saw_*.wav"}, {"split": "users"}):
        described = data_of(PATTERN, **keys).description
        assert (described.train, described.test, len(described.client_users)) == (20, 10, 2)


def test_sounds_with_no_labels_are_the_normal_ones():
    for take in range(4):
        write_tone(f"train/{take}.wav", 300)
    write_tones("test/{label}_{take}.wav", takes=2)
    described = data_of("train", normal="buzz", test="test/{label}_*.wav").description
    assert (described.train, described.class_counts["test"]) == (4, [2, 2])


def test_odd_files_are_told_of():
    write_tones(takes=8, rate=16_000)
    write_tone("clips/buzz/long.wav", 300, seconds=20, rate=16_000)
    write_tone("clips/buzz/slow.wav", 300)
    write_tone("clips/buzz/none.wav", 300, seconds=0)
    Path("clips/buzz/zero.wav").touch()
    Path("clips/buzz/cut.wav").write_bytes(Path("clips/buzz/fan_0.wav").read_bytes()[:2000])
    data = data_of("clips")
    assert left_out(data) == [("files", 2, ["buzz/none.wav", "buzz/zero.wav"])]
    examples = list(data.description.examples.values())
    assert all(f"They are buzz/{name}.wav." in examples for name in ("cut", "long", "slow"))
    assert data.preparation()["sound"] == {"rate": 8000, "samples": 8000}
    assert data_of("clips", duration=0.5, sample_rate=16_000).preparation()["sound"]["rate"] == 16_000


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda name: Path(name).write_text("RIFF, but no more"), "cannot be read as a sound"),
        (lambda name: soundfile.write(name, [0, np.nan], 8000, "FLOAT"), "holds NaN"),
        (lambda name: write_tone(name, 1, rate=50), "has 50 samples a second"),
    ],
)
def test_a_bad_file_is_named_here_and_only_numbered_by_a_board(write, message):
    write_tones()
    write("clips/buzz/secret.wav")
    with pytest.raises(InputError, match=f"buzz/secret.wav {message}"):
        data_of("clips")
    with pytest.raises(BadData, match=f"^file 11, in order of name, in a folder of the class 'buzz' {message}"):
        opened(["clips"])


@pytest.mark.parametrize(
    ("dataset", "keys", "message"),
    [
        ("clips", {"augment": True}, "crops and flips images"),
        ("clips", {"window": 3}, "data.window is for tables"),
        ("clips/buzz", {}, "buzz/{label}_*.wav"),
        ("clips/*/{user}_*.wav", {}, "Write {label} in data.dataset"),
    ],
)
def test_what_does_not_suit_sounds_is_explained(dataset, keys, message):
    write_tones()
    with pytest.raises(InputError) as refusal:
        data_of(dataset, **keys)
    assert message in f"{refusal.value.message} {refusal.value.fix}"


def test_boards_must_read_their_sounds_alike():
    write_tones("a/{label}/{take}.wav")
    write_tones("b/{label}_{take}.wav", rate=16_000)
    paths = ["a", "b/{label}_*.wav"]
    with pytest.raises(InputError, match="sounds differ"):
        opened(paths)
    data, (first, second) = opened(paths, sample_rate=8000)
    assert data.preparation()["sound"] == {"rate": 8000, "samples": 8000}
    np.testing.assert_allclose(np.exp(first["x"]), np.exp(second["x"]), atol=0.002)


@pytest.mark.parametrize(
    ("path", "needs"),
    [
        ("clips", ["soundfile"]),
        ("x/{label}.WAV", ["soundfile"]),
        ("x/*.png", ["pillow"]),
        ("d.py:load", ["pandas"] * 2),
    ],
)
def test_a_board_needs_only_the_library_for_its_data(path, needs):
    write_tones(takes=1)
    board = Mock(device=Device(name="pi", data=path))
    board.call = lambda operation, **arguments: getattr(Service, operation)(None, **arguments)
    assert [need.partition(">")[0] for need in requirements.of(board, [])] == needs


ON_A_BOARD = """
import importlib, json, sys
sys.path.insert(0, "package.zip")
local_data = importlib.import_module(sys.argv[1] + ".reading.local_data")
print(json.dumps([local_data.open_local_data(path, None, **keys)[1]["sha256"] for path, keys in json.load(sys.stdin)]))
"""
FUNCTION = """
import pandas as pd

def load():
    hours = pd.Series(pd.date_range("2030-01-01", periods=60, freq="60min"))
    day = hours.dt.normalize()
    level = pd.array([None] + [n % 7 for n in range(59)], "Int64")
    return pd.DataFrame({"day": day, "clock": hours - day, "level": level, "label": pd.Categorical(list("ab" * 30))})
"""


@pytest.mark.slow
def test_an_old_board_reads_the_very_same_samples(old_python):
    write_tones(rate=22_050, subtype="PCM_24")
    for label in ("up", "down"):
        Path(f"{label}.csv").write_text(rows("a,b", ((n % 7, n % 5) for n in range(400))) + ",,,,,,,,\n")
    Path("data.py").write_text(FUNCTION)
    Path("package.zip").write_bytes(package())
    sources = [
        (PATTERN, {}),
        ("{label}.csv", {"window": 5}),
        ("data.py:load", {"time": ["day", "clock"], "missing": "drop"}),
    ]
    command = [old_python.path, "-B", "-c", ON_A_BOARD, PACKAGE]
    done = subprocess.run(command, input=json.dumps(sources), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [open_local_data(path, None, **keys)[1]["sha256"] for path, keys in sources]


@pytest.mark.slow
@pytest.mark.long
def test_sounds_are_learnt_on_the_boards(sshd):
    write_tones("{user}/{label}_{take}.wav", takes=10, seconds=1)
    paths = {user: str(Path(user, "{label}_*.wav").absolute()) for user in ("fan", "pump")}
    write_inventory(*(sshd.device(user, data=path) for user, path in paths.items()))
    scenario = write_scenario(engine="fleet", data={"dataset": "on-device"}, train={"epochs": 10})
    [run] = run_scenario(scenario)
    assert finished(run).summary()["score"] == 1
