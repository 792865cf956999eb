import subprocess
import tempfile

import pytest

from fltui_core.inventory.devices import Device
from tests.support.sshd import wait_until


@pytest.fixture(params=["paramiko", "openssh"])
def transport(request):
    return request.param


@pytest.fixture
def by_alias(tmp_path):
    """A device known only by its alias in an ssh_config made of `blocks`."""

    def device(alias, *blocks, **keys):
        config = tmp_path / "config"
        config.write_text("".join(blocks) + "Host *\n  GlobalKnownHostsFile /dev/null\n")
        return Device(**{"name": alias, "host": alias, "ssh_config": str(config)} | keys)

    return device


@pytest.fixture
def ssh_agent(start_sshd, monkeypatch):
    """Starts a throwaway agent, and returns a function that adds keys to it."""
    with tempfile.TemporaryDirectory() as folder:  # pytest's own paths are too long for a socket
        monkeypatch.setenv("SSH_AUTH_SOCK", f"{folder}/agent")
        with subprocess.Popen(["ssh-agent", "-D", "-a", f"{folder}/agent"], stdout=subprocess.DEVNULL) as agent:
            wait_until(lambda: subprocess.run(["ssh-add", "-l"], capture_output=True).returncode == 1)
            yield lambda *keys: subprocess.run(["ssh-add", "-q", *keys], check=True)
            agent.terminate()
