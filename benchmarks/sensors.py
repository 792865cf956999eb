"""Measures the CPU cost of sensor sampling against the target of 1% of a core: python benchmarks/sensors.py [SECONDS]

Counts the CPU time of the sampling process and of everything it starts, at the default interval of 1 s. The boards'
tools are shell scripts here, so a real tool's own work is not counted, only that of starting and reading it.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from fltui_core.device.sensors import Sensors

TARGET_PCT = 1.0
SYSFS = {
    "sys/class/thermal/thermal_zone0/type": "cpu-thermal",
    "sys/class/thermal/thermal_zone0/temp": "50000",
    "sys/devices/system/cpu/cpu0/cpufreq/scaling_cur_freq": "1500000",
}
RAILS = ["VDD_CORE", *(f"RAIL{number}" for number in range(11))]
PMIC = "\n".join(f"{rail}_A current(0)=0.5A\n{rail}_V volt(1)=1.0V" for rail in RAILS)
TEGRASTATS = "RAM 1/2MB CPU [1%@729,2%@729] GR3D_FREQ 50%@[612] cpu@50C gpu@51C tj@51C VDD_IN 9000mW/9000mW"
# For each case: the board's model, its tools, its power command, and a reading that must come through.
CASES = {
    "plain Linux": ("", {}, None, "temp_c"),
    "Pi 3 or 4": ("Raspberry Pi 4", {"vcgencmd": "echo throttled=0x0"}, None, "flags"),
    "Pi 5": (
        "Raspberry Pi 5",
        {"vcgencmd": f"case $1 in pmic*) echo '{PMIC}';; *) echo throttled=0x0;; esac"},
        None,
        "power_w",
    ),
    "Jetson": ("Jetson", {"tegrastats": f"while echo '{TEGRASTATS}'; do sleep 1; done"}, None, "gpu_pct"),
    "one-shot power_command": ("", {"meter": "echo 5"}, "meter", "power_w"),
}


def cpu_seconds() -> float:
    """Returns the CPU time of this process and its descendants.

    Children that have ended are included in their parents' totals. Those count in ticks of 10 ms, so measure over a
    long time.
    """
    children = psutil.Process().children(recursive=True)
    return time.process_time() + sum(sum(child.cpu_times()[:4]) for child in children)


def measure(case: str, seconds: int, root: Path) -> dict[str, float]:
    model, tools, power_command, expected = CASES[case]
    files = SYSFS | {"proc/device-tree/model": model} | {f"bin/{n}": f"#!/bin/sh\n{s}" for n, s in tools.items()}
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
        (root / name).chmod(0o755)
    os.environ["PATH"] = f"{root / 'bin'}:{os.environ['PATH']}"
    sensors = Sensors(power_command=power_command, root=root)
    sensors.read()
    time.sleep(0.5)
    before, start, answered = cpu_seconds(), time.monotonic(), 0
    for _ in range(seconds):
        time.sleep(1)
        answered += sensors.read()[expected] is not None
    cost = 100 * (cpu_seconds() - before) / (time.monotonic() - start)
    sensors.close()
    return {"cost": cost, "answered": answered}


def main(seconds: int) -> int:
    commands = {case: [sys.executable, __file__, str(seconds), case] for case in CASES}
    running = {case: subprocess.Popen(command, stdout=subprocess.PIPE) for case, command in commands.items()}
    results = {case: json.loads(process.communicate()[0]) for case, process in running.items()}
    for case, result in results.items():
        print(f"{case:24} {result['cost']:.2f}% of a core, {result['answered']} of {seconds} samples read")
    met = all(result["cost"] < TARGET_PCT for result in results.values())
    print(f"Target of {TARGET_PCT:g}%: {'met' if met else 'missed'}")
    return 0 if met else 1


if __name__ == "__main__":
    duration = int(sys.argv[1]) if len(sys.argv) > 1 else 120
    if len(sys.argv) > 2:
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(measure(sys.argv[2], duration, Path(folder))))
    else:
        sys.exit(main(duration))
