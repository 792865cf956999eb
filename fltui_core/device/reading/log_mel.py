"""Turns waveforms into log-mel spectrograms, for reading sounds and for exported models alike."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

BANDS = 40
_WINDOW_S = 0.025
_HOP_S = 0.010
_LEAST_BINS = 100  # With fewer frequencies, the narrowest bands would hold none.
_FLOOR = 1e-10  # the power of silence, 94 dB below that of a full-scale tone


def frame_count(rate: int, samples: int) -> int:
    return 1 + max(0, samples - round(_WINDOW_S * rate)) // round(_HOP_S * rate)


class LogMel(nn.Module):
    """Maps batch x samples to batch x bands x frames. The bands reach up to `top` Hz, or else to half the rate.

    Its windows and frequencies are fixed in seconds and hertz, so one sound gives the same values at any sample rate
    and nothing is resampled. The Fourier transform is a convolution, which every board and ONNX runtime has.
    """

    kernels: Tensor
    bands: Tensor

    def __init__(self, rate: int, top: float | None = None, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        top = top or rate / 2
        self.window = round(_WINDOW_S * rate)
        self.hop = round(_HOP_S * rate)
        hertz = np.arange(0, min(top, rate / 2), min(1 / _WINDOW_S, top / _LEAST_BINS))
        hann = np.hanning(self.window + 1)[:-1]
        angles = 2 * np.pi * np.outer(hertz, np.arange(self.window)) / rate
        kernels = np.concatenate([np.cos(angles), np.sin(angles)]) * hann / hann.sum()
        edges = 700 * np.expm1(np.linspace(0, np.log1p(top / 700), BANDS + 2))  # evenly spaced in mels
        bands = np.array([np.interp(hertz, edges[band : band + 3], [0, 1, 0]) for band in range(BANDS)])
        self.register_buffer("kernels", torch.tensor(kernels[:, None], dtype=dtype))
        self.register_buffer("bands", torch.tensor(np.hstack([bands, bands]), dtype=dtype))

    def samples_for(self, frames: int) -> int:
        return self.window + (frames - 1) * self.hop

    def forward(self, waveforms: Tensor) -> Tensor:
        parts = functional.conv1d(waveforms.unsqueeze(1), self.kernels, stride=self.hop)  # real, then imaginary
        return torch.log(torch.matmul(self.bands, parts * parts) + _FLOOR)
