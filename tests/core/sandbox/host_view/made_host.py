"""A host of the test's own for the daemon: its own processes, `/var/log`, journal and disk."""

import os
import shutil
import sys

import tests.daemon
from tests.accounts import Account

JOURNALD = "/lib/systemd/systemd-journald"
DISK = "/run/data"
"""A disk of 40 MB, of which 10 MB are used."""
TOKEN = "deploy-token-0123456789"
"""A secret that Sayso knows, and that one of the host's processes has in its arguments."""
HUNG_MOUNT = """
mkdir /run/hung; exec 9<>/dev/fuse
mount -i -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0,allow_other hung /run/hung
"""
"""A script that adds a mount whose server never answers."""

# The daemon is a child of this script, so that the other processes are not its descendants. `/run/sayso` stands for
# another Sayso on the same machine. Whatever a look must not show says PRIVATE.
_HOST = """
mount -t tmpfs logs /var/log; mount -t tmpfs run /run
mkdir {disk}; mount -t tmpfs -o size=40m data {disk}; head -c 10M /dev/zero >{disk}/hidden-file
mkdir -p /var/log/web /var/log/audit /run/systemd/journald.conf.d
echo 'GET /cart 500' >/var/log/web/error.log; chown 33:adm /var/log/web/error.log; chmod 640 /var/log/web/error.log
echo 'a line of syslog' >/var/log/syslog
echo 'PRIVATE audit of every command' >/var/log/audit/audit.log
install -d -m 700 -o 33 /var/log/closed; mkfifo /var/log/closed/pipe
mkfifo -m 666 /var/log/web/pipe; exec 7<>/var/log/web/pipe
printf '[Journal]\\nStorage=persistent\\nReadKMsg=no\\nAudit=\\n' >/run/systemd/journald.conf.d/test.conf
install -d -m 2755 -g systemd-journal /var/log/journal
unshare --net {journald} &
until [ -S /run/systemd/journal/stdout ]; do sleep 0.02; done
journalctl --flush
printf 'MESSAGE=web started\\nSYSLOG_IDENTIFIER=web\\nPRIORITY=6' | logger --journald
printf 'MESSAGE=web crashed\\nSYSLOG_IDENTIFIER=web\\nPRIORITY=2\\nCOREDUMP_ENVIRON=PRIVATE' | logger --journald
printf 'MESSAGE=PRIVATE\\nUSER_UNIT=diary.service' | logger --journald
until journalctl -D /var/log/journal -q | grep -q PRIVATE; do sleep 0.02; done
as_service() {{ setpriv --reuid=33 --regid=33 --clear-groups env -i PATH=/usr/bin:/bin OF_SERVICE=PRIVATE "$@"; }}
as_service bash -c 'exec -a "web-server --token={token}" sleep 600' &
as_service nice -n 5 sha256sum /dev/zero &
echo 'import subprocess; subprocess.run(["PRIVATE", "600"], executable="sleep")' >/run/sayso
{python} /run/sayso ask PRIVATE question &
until pgrep -f '^PRIVATE 600' >/dev/null; do sleep 0.02; done
{more}
exec 7<&-
tail -F "$SAYSO_HOME/logs/sayso.log" 2>/dev/null &
{daemon} || {{ cat /var/log/agent.log || journalctl -t python; }}
exit
"""


async def start_on_made_host(daemon, monkeypatch, needs, *, unprivileged, logs_to, more=""):
    """`logs_to` is "journal" or "file". `more` is a script that adds to the host."""
    programs = (JOURNALD, "journalctl", "logger", "ps", "ss", "netstat", "findmnt")
    needs(os.geteuid() == 0 and all(map(shutil.which, programs)), "root, systemd, procps, iproute2 and net-tools")
    with (daemon.home / ".env").open("a") as env_file:
        env_file.write(f"DEPLOY={TOKEN}\n")
    account = Account(daemon, unprivileged=unprivileged)
    account.take_files()
    # An ordinary user reads the logs as a member of `adm` and `systemd-journal`.
    become = [word.replace("--clear-groups", "--groups=adm,systemd-journal") for word in account.prefix]
    launch = {"journal": 'systemd-cat -t python "$@"', "file": '"$@" &>/var/log/agent.log'}[logs_to]
    script = _HOST.format(journald=JOURNALD, disk=DISK, python=sys.executable, token=TOKEN, more=more, daemon=launch)
    namespaces = ("unshare", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child")
    host = (*namespaces, "bash", "-e", str(daemon.folder / "host.sh"))
    (daemon.folder / "host.sh").write_text(script)
    monkeypatch.setattr(tests.daemon, "SAYSO", (*host, *become, *tests.daemon.SAYSO))
    await daemon.start()
