"""Compares transfer times under fltui's bandwidth limit with the ideal (size / rate) and with the kernel's `tc`.

sudo python -m benchmarks.network_limits
"""

from pathlib import Path
from statistics import median

from benchmarks.stand_in_boards import run, stand_in_boards

# Model widths that make a transfer last from about a quarter of a second to three.
WIDTH_AT_MBPS = {1: 0.5, 10: 1.0, 100: 2.0}
SCENARIO = 'rounds = 3\n[data]\ndataset = "digits"\npartitions = 64\n'


def transfer_s(*overrides: str) -> tuple[float, float, int]:
    rows = run("transfers.toml", *overrides).table("clients")
    return median(row["download_s"] for row in rows), median(row["upload_s"] for row in rows), rows[0]["bytes_up"]


def main() -> None:
    with stand_in_boards(1) as [board]:
        Path("transfers.toml").write_text(SCENARIO)
        lines = ["| Rate | Bytes over rate, s | fltui down, up | `tc` down, up |", "|---|---|---|---|"]
        for mbps, width in WIDTH_AT_MBPS.items():
            board.limit_rate(None)
            *ours, size = transfer_s(f"model.width={width}", f"network.bandwidth={mbps}Mbps")
            board.limit_rate(mbps)
            *kernels, _ = transfer_s(f"model.width={width}")
            ideal = 8 * size / (mbps * 1e6)
            errors = [", ".join(f"{seconds / ideal - 1:+.1%}" for seconds in pair) for pair in (ours, kernels)]
            lines.append(f"| {mbps} Mbps | {ideal:.3f} | {' | '.join(errors)} |")
        print("\n".join(lines))


if __name__ == "__main__":
    main()
