import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from fltui_core.device.board import hardware
from fltui_core.device.sensors import FIELDS
from fltui_core.device.sensors.monitor import Monitor

MODEL, COMPATIBLE = "proc/device-tree/model", "proc/device-tree/compatible"
PI_SYSFS = {
    "sys/class/thermal/thermal_zone0/type": "cpu-thermal",
    "sys/class/thermal/thermal_zone0/temp": 55_500,
    "sys/devices/system/cpu/cpu0/cpufreq/scaling_cur_freq": 1_500_000,
}
VCGENCMD = r"""
echo "$1" >> asked
case $* in
    get_throttled) echo "throttled=$(cat throttled)";;
    measure_temp) echo "temp=61.0'C";;
    "measure_clock arm") echo 'frequency(48)=600000000';;
    pmic_read_adc) printf ' VDD_CORE_A current(7)=4.0A\n VDD_CORE_V volt(15)=0.75V\n';;
esac
"""


def picked(reading, *keys):
    return tuple(reading[key] for key in keys)


def test_a_plain_machine_has_usage_and_nulls(board, eventually):
    sensors = board.sensors()
    reading = eventually(lambda: (r := sensors.read())["cpu_pct"] is not None and r)
    assert tuple(reading) == FIELDS
    assert 0 <= reading["cpu_pct"] <= 100
    assert reading["mem_pct"] == pytest.approx(psutil.virtual_memory().percent, abs=20)
    assert picked(reading, "gpu_pct", "temp_c", "clock_mhz", "power_w", "flags") == (None,) * 5
    assert sensors.problems() == []


def test_network_bytes_count_real_interfaces_once(board, monkeypatch):
    counters = psutil.net_io_counters()
    sizes = {"lo": 1, "eth0": 10, "docker0": 100}
    by_name = {name: counters._replace(bytes_recv=size, bytes_sent=2 * size) for name, size in sizes.items()}
    monkeypatch.setattr(psutil, "net_io_counters", lambda pernic: by_name)
    assert picked(board.sensors().read(), "net_rx_bytes", "net_tx_bytes") == (110, 220)
    board.write({"sys/class/net/eth0/device/uevent": ""})
    assert picked(board.sensors().read(), "net_rx_bytes", "net_tx_bytes") == (10, 20)


def test_an_emulated_device_reports_nothing_of_its_host(board):
    board.write({MODEL: "Raspberry Pi 4 Model B", **PI_SYSFS})
    board.install("vcgencmd", VCGENCMD)
    sensors = board.sensors(process_memory=4 * psutil.Process().memory_info().rss)
    sum(range(1_000_000))
    reading = sensors.read()
    assert {key for key, value in reading.items() if value is not None} == {"cpu_pct", "mem_pct"}
    assert reading["mem_pct"] == pytest.approx(25, abs=2)
    assert reading["cpu_pct"] > 0
    assert sensors.problems() == []
    assert not Path("asked").exists()


def test_an_emulated_device_is_busy_exactly_while_it_trains(board, eventually):
    readings = []
    monitor = Monitor(board.sensors(process_memory=1e9), 3600, lambda at, reading: readings.append(reading))
    eventually(lambda: readings)
    monitor.begin_training()
    assert monitor.end_training()["cpu_pct"] == pytest.approx(100)
    monitor.begin_training()
    monitor.abandon_training()
    time.sleep(0.1)
    assert monitor._read()["cpu_pct"] < 100


def test_a_pi_is_asked_only_what_sysfs_lacks(board, eventually):
    board.write({MODEL: "Raspberry Pi 4 Model B Rev 1.4", **PI_SYSFS})
    board.install("vcgencmd", VCGENCMD)
    Path("throttled").write_text("0x50000")
    sensors, keys = board.sensors(), ("flags", "temp_c", "clock_mhz", "power_w")
    eventually(lambda: picked(sensors.read(), *keys) == ("", 55.5, 1500, None))
    assert set(Path("asked").read_text().split()) == {"get_throttled"}
    Path("throttled").write_text("0x50005")
    eventually(lambda: picked(sensors.read(), *keys) == ("under-voltage,throttled", 55.5, 600, None))
    assert sensors.problems() == []
    assert hardware.describe(board.root)["flags_since_boot"] == "under-voltage,throttled"


def test_a_pi_5_in_a_container_without_sysfs(board, eventually):
    board.write({"proc/cpuinfo": "Serial\t\t: 1\nModel\t\t: Raspberry Pi 5 Model B Rev 1.1"})
    board.install("vcgencmd", VCGENCMD)
    sensors = board.sensors()
    eventually(lambda: picked(sensors.read(), "temp_c", "clock_mhz", "power_w") == (61, 600, 3))


@pytest.mark.parametrize(
    ("script", "cause", "fix"),
    [(None, "not on the PATH", "raspi-utils"), ("echo Cannot open /dev/vcio >&2; exit 255", "/dev/vcio", "video")],
)
def test_a_pi_without_a_working_vcgencmd(board, script, cause, fix):
    alarm = "sys/class/hwmon/hwmon1/in0_lcrit_alarm"
    board.write({MODEL: "Raspberry Pi 3 Model B", "sys/class/hwmon/hwmon1/name": "rpi_volt", alarm: 0, **PI_SYSFS})
    if script:
        board.install("vcgencmd", script)
    sensors = board.sensors()
    (problem,) = sensors.problems()
    assert problem["sensor"] == "flags"
    assert cause in problem["message"]
    assert fix in problem["fix"]
    board.write({alarm: 1})
    assert picked(sensors.read(), "flags", "temp_c") == ("under-voltage", 55.5)


def test_a_thor_sums_its_modules_rails_and_asks_nvidia_smi_for_the_load(board, eventually):
    board.write({COMPATIBLE: "nvidia,p3834-0008\0nvidia,tegra264"})
    line = (
        "CPU [9%@972] GR3D_FREQ @[300,300,300] gpu@41.5C/41.5C VDD_GPU 9000mW/1mW/1mW "
        "VDD_CPU_SOC_MSS 7000mW/1mW/1mW VIN_SYS_5V0 6000mW/1mW/1mW VIN 30000mW/1mW/1mW"
    )
    board.install("tegrastats", f'while echo "{line}"; do sleep 0.05; done')
    assert [problem["message"] for problem in board.sensors().problems()] == [
        "GPU load cannot be read: nvidia-smi is not on the PATH"
    ]
    board.install("nvidia-smi", "while echo 64; do echo '[N/A]'; sleep 0.05; done")
    sensors = board.sensors(interval=0.5)
    eventually(lambda: picked(sensors.read(), "gpu_pct", "temp_c", "power_w") == (64, 41.5, 22))


def test_a_jetson_runs_one_tegrastats(board, eventually):
    board.write({MODEL: "quill"})
    line = "CPU [3%@1400] GR3D_FREQ 60%@1300 GPU@40C VDD_IN 7000/6000"
    board.install("tegrastats", f'echo "$@" >> started; while echo "{line}"; do sleep 0.05; done')
    sensors = board.sensors(interval=0.5)
    eventually(lambda: picked(sensors.read(), "gpu_pct", "clock_mhz", "temp_c", "power_w") == (60, 1400, 40, 7))
    assert sensors.problems() == []
    assert Path("started").read_text() == "--interval 500\n"


@pytest.mark.parametrize(
    ("load", "rails"),
    [
        (
            "gpu.0",
            {"bus/i2c/drivers/ina3221x/6-0040/iio:device0": {"rail_name_0": "POM_5V_IN", "in_power0_input": 6000}},
        ),
        (
            "platform/gpu.0",
            {"class/hwmon/hwmon2": {"name": "ina3221", "in1_label": "VDD_IN", "in1_input": 5000, "curr1_input": 1200}},
        ),
        ("platform/bus@0/17000000.gpu", {}),
    ],
)
def test_a_jetson_without_tegrastats(board, load, rails):
    board.write({COMPATIBLE: "nvidia,tegra210", f"sys/devices/{load}/load": 425})
    board.write({f"sys/{folder}/{name}": value for folder, files in rails.items() for name, value in files.items()})
    for zone, (name, degrees) in enumerate({"PMIC-Die": 100, "CPU-therm": 41, "gpu-thermal": -256}.items()):
        folder = f"sys/class/thermal/thermal_zone{zone}"
        board.write({f"{folder}/type": name, f"{folder}/temp": degrees * 1000})
    sensors = board.sensors()
    assert picked(sensors.read(), "gpu_pct", "temp_c", "power_w") == (42.5, 41, 6 if rails else None)
    assert [problem["sensor"] for problem in sensors.problems()] == ["clock_mhz"] + ([] if rails else ["power_w"])
    for path in board.root.glob("sys/**/*"):
        if path.is_file():
            path.write_bytes(b"\xff no number")
    assert picked(sensors.read(), "gpu_pct", "temp_c", "power_w") == (None,) * 3


@pytest.mark.parametrize(
    ("model", "compatible", "expected", "jetson"),
    [
        ("Raspberry Pi 3 Model B Plus Rev 1.3", "", "pi3", False),
        ("Raspberry Pi Compute Module 4 Rev 1.0", "", "pi4", False),
        ("Raspberry Pi 5 Model B Rev 1.1", "", "pi5", False),
        ("Raspberry Pi Zero 2 W Rev 1.0", "", "pi-zero-2", False),
        ("NVIDIA Jetson Nano 2GB Developer Kit", "", "nano", True),
        ("quill", "", "tx2", True),
        ("lanai-3636", "nvidia,p3509-0000+p3636-0001\0nvidia,tegra186", "tx2-nx", True),
        ("NVIDIA Orin Nano Developer Kit", "", "orin-nano", True),
        ("NVIDIA Orin Nano Developer Kit", "nvidia,p3767-0000\0nvidia,tegra234", "orin-nx", True),
        ("NVIDIA Jetson Orin NX Developer Kit", "", "orin-nx", True),
        ("Jetson-AGX", "", "agx-xavier", True),
        ("jetson-xavier", "", "agx-xavier", True),
        ("NVIDIA Jetson Xavier NX Developer Kit", "", "xavier-nx", True),
        ("Another maker's carrier", "nvidia,p3509-0000+p3668-0001\0nvidia,tegra194", "xavier-nx", True),
        ("NVIDIA Jetson AGX Orin Developer Kit", "", "agx-orin", True),
        ("Another maker's carrier", "nvidia,tegra194", None, True),
    ],
)
def test_boards_are_recognised(board, model, compatible, expected, jetson):
    board.write({MODEL: model, COMPATIBLE: compatible})
    assert picked(hardware.describe(board.root), "board", "type", "jetson") == (model, expected, jetson)


def test_a_boards_hardware(board):
    board.write(
        {
            "etc/nv_tegra_release": "# R36 (release), REVISION: 5.0, GCID: 1, BOARD: generic\n# KERNEL_VARIANT: oot",
            "etc/os-release": 'NAME="Ubuntu"\nPRETTY_NAME="Ubuntu 22.04.5 LTS"',
            "proc/meminfo": "MemTotal:        7800000 kB\nMemFree: 1 kB",
            "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor": "schedutil",
            "sys/devices/mmcblk0/mmcblk0p1/partition": 1,
            "sys/devices/mmcblk0/device/type": "SD",
        }
    )
    number = board.root.stat().st_dev
    (board.root / "sys/dev/block").mkdir(parents=True)
    (board.root / f"sys/dev/block/{os.major(number)}:{os.minor(number)}").symlink_to("../../devices/mmcblk0/mmcblk0p1")
    board.install("nvpmodel", r"printf 'NV Fan Mode:quiet\nNV Power Mode: 15W\n0\n'")
    facts = hardware.describe(board.root)
    assert picked(facts, "jetson", "l4t", "power_mode", "governor") == (True, "36.5.0", "15W", "schedutil")
    assert picked(facts, "os", "memory_bytes", "storage") == ("Ubuntu 22.04.5 LTS", 7_987_200_000, "SD card")
    assert picked(facts, "board", "flags_since_boot") == (None, None)


def test_hardware_needs_no_packages():
    script = f"import json, runpy; print(json.dumps(runpy.run_path({hardware.__file__!r})['describe']()))"
    assert json.loads(subprocess.check_output([sys.executable, "-IS", "-c", script]))["cores"] == os.cpu_count()
