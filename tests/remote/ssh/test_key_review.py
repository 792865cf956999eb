"""The new keys of many hosts are reviewed in one question."""

import socket

import pytest

from fltui_core.remote import key_review
from fltui_core.remote.access import authenticate
from tests.support.prompter import ScriptedPrompter
from tests.support.sshd import public_key, write_inventory
from tests.support.terminal import Terminal

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """However slow this machine is, the question waits for every login."""
    monkeypatch.setattr(key_review, "QUIET_S", 120)


def test_new_keys_come_in_one_question_which_leaves_out_a_changed_one(start_sshd, by_alias, transport):
    servers = {name: start_sshd() for name in ("a", "b", "declined", "changed")}
    for server in servers.values():
        server.known_hosts.write_text("")
    old = f"{servers['changed'].name} {public_key(servers['changed'].key)}\n"
    servers["changed"].known_hosts.write_text(old)
    blocks = [server.host_block(name) for name, server in servers.items()]
    user = ScriptedPrompter({"a", "b", "changed"})
    _, failures = authenticate([by_alias(name, *blocks, transport=transport) for name in servers], user)
    [question] = user.questions
    assert [line.split()[0] for line in question.splitlines()] == ["a", "b", "declined"]
    assert list(failures) == ["declined", "changed"] and "has changed" in failures["changed"].message
    assert public_key(servers["a"].host_key) in servers["a"].known_hosts.read_text()
    assert [servers[name].known_hosts.read_text() for name in failures] == ["", old]
    assert [servers[name].logins() for name in failures] == [0, 0]


def test_a_jump_host_comes_first_and_then_all_behind_it(start_sshd, by_alias, transport):
    servers = {name: start_sshd() for name in ("jump", "a", "b")}
    blocks = [servers["jump"].host_block("jump"), *(servers[name].host_block(name, "ProxyJump jump") for name in "ab")]
    for server in servers.values():
        server.known_hosts.unlink()
    user = ScriptedPrompter(True, True)
    assert authenticate([by_alias(name, *blocks, transport=transport) for name in "ab"], user)[1] == {}
    assert [[line.split()[0] for line in asked.splitlines()] for asked in user.questions] == [["jump"], ["a", "b"]]


def test_a_silent_host_does_not_hold_up_the_question(sshd, monkeypatch):
    monkeypatch.setattr(key_review, "QUIET_S", 0.05)
    sshd.known_hosts.unlink()
    sshd.ssh_config.write_text(sshd.ssh_config.read_text() + "ConnectTimeout 600\n")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        user = ScriptedPrompter()
        user.review_keys = lambda keys: silent.close() or keys
        _, failures = authenticate([sshd.loaded("dead", port=silent.getsockname()[1]), sshd.loaded("new")], user)
    assert list(failures) == ["dead"]


@pytest.mark.long
def test_on_a_terminal_the_user_may_decide_for_each(start_sshd):
    servers = sorted([start_sshd(), start_sshd()], key=lambda server: str(server.port))
    for server in servers:
        server.known_hosts.unlink()
    write_inventory(*(server.device(f"pi-{number}") for number, server in enumerate(servers)))
    with Terminal("devices") as terminal:
        terminal.answer("Trust all 2?", "e\n")
        terminal.answer("Trust it?", "y\n")
        terminal.answer("Trust it?", "n\n")
        assert terminal.finish() == 1
    assert [server.known_hosts.exists() for server in servers] == [True, False]
