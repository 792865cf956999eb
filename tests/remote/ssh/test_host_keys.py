import subprocess

import pytest

from fltui_core.remote.access import Access, Login, authenticate
from tests.support.prompter import ScriptedPrompter
from tests.support.sshd import complaint, make_key, public_key, run_on

pytestmark = pytest.mark.slow


def fingerprint(key):
    return subprocess.check_output(["ssh-keygen", "-lf", key], text=True).split()[1]


def test_an_unknown_key_is_refused_with_nobody_to_ask(sshd, transport):
    sshd.known_hosts.unlink()
    assert "--accept-new" in complaint(run_on(sshd.loaded(transport=transport)))
    assert not sshd.logins() and not sshd.known_hosts.exists()


@pytest.mark.parametrize("answer", [True, False])
def test_an_unknown_key_is_shown_once_for_all_its_devices(sshd, answer):
    sshd.known_hosts.unlink()
    user = ScriptedPrompter(answer)
    _, failures = authenticate([sshd.loaded(f"pi-{n}") for n in range(3)], user)
    assert fingerprint(sshd.host_key) in user.questions[0]
    assert (len(failures), sshd.known_hosts.exists()) == (0 if answer else 3, answer)


def test_accept_new_writes_a_line_that_ssh_accepts(sshd, transport):
    sshd.known_hosts.write_text(f"other {public_key(sshd.key)}" + "\n" * (transport == "openssh"))
    sshd.ssh_config.write_text(sshd.ssh_config.read_text() + "HashKnownHosts yes\n")
    assert run_on(sshd.loaded(transport=transport), login=Login(accept_new=True)).ok
    old, new = sshd.known_hosts.read_text().splitlines()[:2]
    assert old == f"other {public_key(sshd.key)}" and new.startswith("|1|")
    assert run_on(sshd.loaded(transport="openssh")).ok and run_on(sshd.loaded()).ok


def test_accept_new_covers_the_jump_host(start_sshd, by_alias, transport):
    jump, board = start_sshd(), start_sshd()
    jump.known_hosts.unlink()
    device = by_alias("pi", jump.host_block("jump"), board.host_block("pi", "ProxyJump jump"), transport=transport)
    assert "not known" in complaint(run_on(device))
    assert run_on(device, login=Login(accept_new=True)).ok


def test_a_key_that_cannot_be_saved_still_reaches_the_run(sshd):
    device = sshd.loaded(known_hosts="/dev/null")
    access, _ = authenticate([device], ScriptedPrompter(True))
    assert run_on(device, login=Login(access=Access.loads(access.dumps()))).ok
    assert not run_on(device).ok


@pytest.mark.parametrize("setting", ["", "StrictHostKeyChecking no\n"])
@pytest.mark.parametrize(("marker", "word"), [("", "has changed"), ("@revoked ", "revoked")])
def test_a_changed_or_revoked_key_is_always_refused(sshd, transport, setting, marker, word):
    lines = f"{marker}{sshd.name} {public_key(sshd.host_key if marker else sshd.key)}\n"
    lines += sshd.known_hosts.read_text() * bool(marker)
    sshd.known_hosts.write_text(lines)
    sshd.ssh_config.write_text(sshd.ssh_config.read_text() + setting)
    assert word in complaint(run_on(sshd.loaded(transport=transport), login=Login(ScriptedPrompter(), accept_new=True)))
    assert not sshd.logins() and sshd.known_hosts.read_text() == lines


def test_the_fix_for_a_changed_key_works(sshd, transport):
    sshd.known_hosts.write_text(f"{sshd.name} {public_key(sshd.key)}\n")
    device = sshd.loaded(transport=transport)
    subprocess.run(run_on(device).problems[0].fix.partition("old key: ")[2], shell=True, check=True)
    assert run_on(device, login=Login(accept_new=True)).ok


@pytest.mark.parametrize("binary", [False, True])
def test_revocation_lists(sshd, by_alias, tmp_path, binary):
    def listing(key):
        if binary:
            subprocess.run(["ssh-keygen", "-q", "-k", "-f", tmp_path / "revoked", f"{key}.pub"], check=True)
        else:
            (tmp_path / "revoked").write_text(public_key(key))
        return by_alias("pi", sshd.host_block("pi", f"RevokedHostKeys {tmp_path}/revoked"))

    assert run_on(listing(sshd.key)).ok
    assert "revoked" in complaint(run_on(listing(sshd.host_key)))


@pytest.mark.parametrize("with_openssh", [True, False])
def test_known_hosts_as_people_have_them(sshd, monkeypatch, tmp_path, with_openssh):
    key, other = public_key(sshd.host_key), public_key(sshd.key)
    subprocess.run(["ssh-keygen", "-q", "-H", "-f", sshd.known_hosts], check=True, capture_output=True)
    clutter = f"# shelf\n\n@cert-authority *.lab {other}\n@revoked * {other}\nhalf a line\n"
    files = {
        sshd.known_hosts.read_text(): True,
        f"[127.0.0.?]:* {key} a comment\r\n": True,
        f"pi,127.0.0.1 {key}\n": True,
        f"*,!{sshd.name},!127.0.0.1 {key}\n": False,
        f"[127.0.0.1]:1 {key}\n": False,
        f"@revoked * {key}\n{sshd.name} {key}\n": False,
    }
    if not with_openssh:
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    for lines, accepted in files.items():
        sshd.known_hosts.write_text(clutter + lines)
        assert run_on(sshd.loaded(**{} if with_openssh else {"ssh_config": None})).ok == accepted, lines


def test_the_kind_of_key_on_record_is_asked_for(start_sshd, tmp_path, by_alias):
    rsa = make_key(tmp_path / "rsa", "-t", "rsa", "-b", "2048")
    sshd = start_sshd(f"HostKey {rsa}")
    sshd.known_hosts.write_text(f"shelf {public_key(rsa)}\n")
    assert run_on(by_alias("pi", sshd.host_block("pi", "HostKeyAlias shelf"))).problems == []


def test_host_certificates_point_to_openssh(start_sshd, tmp_path):
    authority, key = make_key(tmp_path / "authority"), make_key(tmp_path / "host")
    subprocess.run(["ssh-keygen", "-q", "-s", authority, "-h", "-I", "pi", "-n", "127.0.0.1", f"{key}.pub"], check=True)
    sshd = start_sshd(f"HostKey {key}", f"HostCertificate {key}-cert.pub")
    sshd.known_hosts.write_text(f"@cert-authority * {public_key(authority)}\n")
    assert 'transport = "openssh"' in complaint(run_on(sshd.loaded()))
    assert run_on(sshd.loaded(transport="openssh")).ok
