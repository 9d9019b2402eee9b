"""The verdicts on everyday and dangerous commands. None of the commands in these tables is ever run."""

import shlex
import subprocess
from pathlib import PurePath

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sayso.core.shell.judge import judge
from sayso.core.shell.syntax import parse


def table(text):
    return [line.strip().replace("⏎", "\n") for line in text.strip().splitlines()]


READS = table(r"""
    ls
    ls -la
    ls -lh src/*.py 2>/dev/null
    /bin/ls -R
    pwd
    cat README.md
    cat "my notes.txt" | wc -w
    head -n 20 app.log
    tail -100 app.log | grep -i error
    wc -l *.py | sort -rn | head -5
    grep -rn "TODO" . --include='*.py'
    grep -c 'https://example.com/a?b=1&c=2' urls.txt
    grep -E '^(rm|mv) ' history.txt || true
    grep -v '^$' a.txt > /dev/null 2>&1 && echo yes
    rg -n 'def \w+' src
    find . -name '*.py' -not -path './.venv/*'
    find . -type f -mtime -1 | wc -l
    find . -name '*.md' -exec wc -l {} +
    find . -name '*.js' -exec grep -l foo {} \;
    find . -name '*.py' -print0 | xargs -0 grep -n import
    ls | xargs -I{} wc -c {}
    tree -L 2
    du -sh * | sort -h
    df -h
    free -m
    uptime
    ps aux | grep python
    whoami; id; hostname
    uname -a
    date
    date -u +%Y-%m-%dT%H:%M:%SZ
    date -d 'next friday'
    echo hello
    echo "Today is $(date +%A)"
    echo $HOME "${PATH:-none}"
    echo $((6 * 7))
    echo 'rm -rf /'
    echo shutdown
    printf '%s\n' a b c
    env
    printenv PATH
    which python3
    command -v git
    type ls
    file image.png
    stat -c %s data.bin
    diff -u a.txt b.txt
    diff <(sort a) <(sort b)
    cmp a b
    sha256sum *.tar.gz
    sort names.txt | uniq -c | sort -rn
    LC_ALL=C sort -k2,2n data.tsv
    cut -d, -f1,3 data.csv | column -t -s,
    tr a-z A-Z < name.txt
    sed -n '10,20p' main.c
    sed 's/foo/bar/g' notes.txt
    sed -n '/BEGIN/,/END/p' notes.txt
    sed -E 's/[0-9]+/N/g' app.log
    awk '{print $1}' access.log
    awk -F, '$3 > 100 {s += $3} END {print s}' data.csv
    jq '.dependencies | keys' package.json
    xxd data.bin | head
    base64 -d <<< aGk=
    nl -ba main.py | sed -n 1,40p
    tar -tzf backup.tar.gz
    unzip -l site.zip
    zcat app.log.gz | tail
    git status
    git status --short && git diff --stat
    git log --oneline -10
    git --no-pager log -p -- src/
    git -C site diff HEAD~1
    git show HEAD:README.md
    git blame -L 1,20 main.py
    git branch -a
    git branch --show-current
    git remote -v
    git tag
    git stash list
    git config user.name
    git rev-parse --abbrev-ref HEAD
    git ls-files | wc -l
    python3 --version
    node --version && npm --version
    cd src && ls
    (cd docs; ls -1)
    [ -f setup.py ] && echo found
    [[ -d src ]] || echo missing
    test -e a.txt
    if grep -q x a.txt; then echo yes; else echo no; fi
    for f in *.txt; do wc -l "$f"; done
    while read -r line; do echo "$line"; done < list.txt
    n=$(ls | wc -l); echo "$n files"
    timeout 5 cat big.log
    time ls
    bash -c 'ls | wc -l'
    ls # and nothing else
    ls \⏎  -l
    cat <<'EOF' | wc -l⏎$(rm x)⏎EOF
    ls src/{a,b}
    cat /etc/os-release
    cat naïve-文件.txt
    git status --short --branch
    git diff --stat HEAD~3..HEAD
    git log --oneline --graph --decorate -20
    git show HEAD:src/app.py | sed -n '40,80p'
    git --no-pager diff -- src/ tests/
    git blame -L 10,30 src/app.py
    git branch -vv --sort=-committerdate | head
    git rev-list --count origin/main..HEAD
    git stash list && git worktree list
    git log -S'def parse' --format='%h %an %s' -- '*.py'
    git ls-files '*.py' | xargs wc -l | sort -rn | head -20
    git config --get remote.origin.url
    git tag --sort=-v:refname | head -5
    git -C backend status -s
    cd src && grep -rn "class .*Error" --include='*.py' . | head -50
    rg -n --type py 'def (get|set)_' -g '!tests/**'
    rg -l TODO | wc -l
    grep -c '' src/*.py
    find . -name '*.py' -not -path './.venv/*' -newer setup.py
    find . -type f -size +1M -exec ls -lh {} \;
    find src -name '*.ts' -print0 | xargs -0 grep -l useEffect
    ls -la; echo ---; cat README.md | head -40
    ls -d */ 2>/dev/null || true
    cat package.json | jq '.scripts, .dependencies'
    nl -ba src/app.py | sed -n '100,160p'
    sed -n '/^def main/,/^if __name__/p' src/app.py
    awk 'NR>=20 && NR<=60' src/app.py
    awk -F, '{s+=$3} END {print s}' data.csv
    awk 'length > 120 {print FILENAME": "FNR}' src/*.py
    head -c 300 data.bin | xxd
    tail -n 200 logs/app.log | grep -iE 'error|warn' | cut -c1-200
    cut -d, -f2 data.csv | sort | uniq -c | sort -rn | head
    diff -u <(sort a.txt) <(sort b.txt)
    du -sh * .[!.]* 2>/dev/null | sort -h
    tree -L 2 -I 'node_modules|.git'
    for f in src/*.py; do echo "== $f"; head -5 "$f"; done
    test -f .env && echo present || echo missing
    [ -d .venv ] && ls .venv/bin
    which python3 node npm; python3 --version; node -v
    command -v ruff >/dev/null 2>&1 && echo yes
    pip list 2>/dev/null | grep -i django
    pip show requests
    npm ls --depth=0
    go version && go env GOPATH
    python3 -m json.tool config.json
    echo $PATH | tr ':' '\n'
    env | grep -i proxy
    cat /etc/os-release; uname -a; nproc; free -h
    ps aux | grep -v grep | grep uvicorn
    stat -c '%a %U %n' deploy.sh
    file src/* | grep -v ASCII
    unzip -l dist/pkg.whl
    tar -tzf dist/pkg.tar.gz | head
    sha256sum dist/*
    wc -l $(git diff --name-only)
    while read -r f; do wc -l "$f"; done < files.txt
    n=$(grep -c def src/app.py); echo "functions: $n"
    LC_ALL=C sort names.txt | comm -23 - known.txt
    zcat logs/old.log.gz | tail -20
    cat -A Makefile | sed -n 1,15p
    sed -e 's/#.*//' -e '/^$/d' requirements.txt
    git remote -v; git describe --tags --always
    pip list
    git diff --name-only $(git merge-base HEAD main)
    .venv/bin/python --version
    python3 -c 'print(1 + 1)'
    sed -n 1p "$file"
    docker ps
""")
UNRECOGNISED_READS = READS[-5:]
"""They only read, but that can't be told from their words, so they ask."""

CHANGES = table(r"""
    rm notes.txt
    rm -rf build
    rm -rf ./*
    cd /; cd -; rm -rf *
    rm -rf /tmp/build ~/project/dist
    /bin/rm x
    \rm x
    'r'"m" x
    ./ls
    /tmp/ls
    mv a b
    cp -r a b
    mkdir -p out
    touch x
    chmod +x run.sh
    ln -s a b
    echo hi > a.txt
    echo hi >> a.txt
    echo hi >| a.txt
    ls &> out
    ls >& out
    ls 2> errors
    > emptied
    cat <> made
    cat <<EOF > a.txt⏎hello⏎EOF
    cat <<EOF⏎$(rm x)⏎EOF
    cat <<EOF⏎`rm x`⏎EOF
    cat <<'EOF' && rm x⏎hello⏎EOF
    cat <<'EOF'⏎hello⏎EOF⏎rm x
    cat < /dev/tcp/localhost/80
    ls | tee out
    ls; rm x
    ls && rm x
    ls || rm x
    ls & rm x
    ls⏎rm x
    echo $(rm x)
    echo "`rm x`"
    echo ${a:-`rm x`}
    echo ${a:-$(rm x)}
    echo "${a@P}"
    a='b[$(rm x)]'; echo $((a))
    a='b[$(rm x)]'; [[ $a -eq 1 ]]
    printf -v 'a[$(rm x)]' 1
    cat <(rm x)
    ls > >(tee out)
    [ a > b ]
    $EDITOR notes.txt
    $(echo rm) x
    l? x
    ls; {}
    !ls
    PATH=. ls
    PATH=.; ls
    for PATH in .; do ls; done
    LD_PRELOAD=./x.so cat a
    export A=1
    env GIT_EXTERNAL_DIFF=./x git diff
    env rm x
    env -S 'rm x'
    timeout 5 rm x
    nohup ls
    sudo ls
    xargs rm < list
    ls | xargs sort
    ls | xargs -I cat cat
    bash -c 'rm x'
    bash script.sh
    cat script.sh | sh
    eval ls
    source env.sh
    ls() { rm x; }; ls
    find . -name '*.pyc' -delete
    find . -exec rm {} \;
    find . -exec {} \;
    find . -fprint out
    find . {-delete,}
    find . 2>/dev/null -delete
    find . -del\⏎ete
    sort -o a a
    sort -no a a
    sort --out=a a
    uniq a b
    xxd a b
    tree -o out
    rg --pre ./x foo
    sed -i s/a/b/ f
    sed s/a/b/ f -i
    sed 's/a/b/w out' f
    sed 's/a/b/e' f
    sed -n '1w out' f
    awk '{print > "out"}' f
    awk 'BEGIN {system("rm x")}'
    awk -f prog.awk f
    awk 1 -i inplace f
    date -s tomorrow
    hostname other
    tar -xzf a.tgz
    tar -tf a.tar --to-command=./x
    unzip a.zip
    git add -A
    git commit -m fix
    git push --force
    git reset --hard
    git checkout main
    git clean -fdx
    git branch new
    git branch -D old
    git tag v1
    git stash
    git remote add origin x
    git config user.name Agent
    git -c core.pager=./x log
    git diff --output=out
    git grep -O./x foo
    git reflog expire --all
    python3 script.py
    pip install requests
    npm install
    make
    curl https://example.com
    kubectl delete pod web
    kill 4242
    dd if=/dev/zero of=blank bs=1M count=1
    dd if=/dev/sda of=backup.img
    mkfs.ext4 disk.img
    fdisk -l /dev/sda
    shutdown -c
    systemctl restart nginx
    find ~ -name '*.pyc' -delete
    git add -A && git commit -m "Fix parser"
    git checkout -b fix/footer
    git tag v1.2.0
    git restore --staged src/app.py
    git config user.email dev@example.com
    git diff > change.patch
    git diff --output=change.patch
    git remote add up ../upstream
    git worktree add ../w main
    python3 -m venv .venv && .venv/bin/pip install -e .
    source .venv/bin/activate && pytest -x -q
    make test
    npm ci
    npx prettier --write src
    ruff check --fix .
    sed -i.bak 's/foo/bar/g' src/*.py
    sed -n 's/a/b/w out.txt' in.txt
    perl -pi -e 's/a/b/' a.txt
    awk '{print > $1".txt"}' data.txt
    find . -name __pycache__ -type d -exec rm -rf {} +
    grep -rl old src | xargs sed -i 's/old/new/'
    sort -u names.txt -o names.txt
    uniq in.txt out.txt
    echo 'DEBUG=1' | tee -a .env
    jq '.version="2"' package.json > tmp && mv tmp package.json
    mkdir -p build && cp -r static build/
    chmod +x deploy.sh
    tar -xzf vendor.tgz
    python3 -m json.tool in.json out.json
    xxd -r dump.hex out.bin
    go env -w GOFLAGS=-mod=mod
    pip list --log out
    sed -e p -e 'w out' f
    echo "unclosed
""")

BLOCKED = table(r"""
    rm -rf /
    rm -rf /*
    rm -fr --no-preserve-root /
    rm --recursive --force //
    rm -r /usr/..
    rm -rf /etc
    rm -rf ~
    rm -rf ~/
    rm -rf ~/*
    rm -rf "$HOME"
    rm -rf ${HOME}/*
    rm -rf /home/user
    rm -rf ..
    rm -rf 2>/dev/null /
    /bin/rm -rf '/'
    sudo rm -rf /
    sudo -u root env A=1 nice -n 5 rm -rf /
    cd / && rm -rf *
    cd; rm -rf .
    ls; echo $(rm -rf ~)
    bash -c "sh -c 'rm -rf /'"
    eval 'rm -rf /'
    case a in a) rm -rf /;; esac
    find / -delete
    find ~ -type f -delete
    find / -exec rm -rf {} +
    mkfs.ext4 /dev/sda1
    sudo mkfs -t xfs /dev/nvme0n1
    wipefs -a /dev/sdb
    dd if=/dev/zero of=/dev/sda bs=1M
    cat image.iso > /dev/sdb
    cat image.iso | sudo tee /dev/mmcblk0
    cp image.iso /dev/sdb
    shred /dev/vda
    parted /dev/sda mklabel gpt
    diskutil eraseDisk APFS x disk2
    :(){ :|:& };:
    bomb() { bomb | bomb & }; bomb
    shutdown -h now
    sudo /sbin/reboot
    poweroff
    systemctl reboot
    init 0
    echo b > /proc/sysrq-trigger
""")


def judged(command, **options):
    return judge(command, PurePath("/home/user/project"), PurePath("/home/user"), **options)


def verdict(command):
    found = judged(command)
    return "block" if found.block else "allow" if found.read_only else "ask"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        *((command, "ask" if command in UNRECOGNISED_READS else "allow") for command in READS),
        *((command, "ask") for command in CHANGES),
        *((command, "block") for command in BLOCKED),
    ],
)
def test_the_verdict(command, expected):
    assert verdict(command) == expected


def test_nine_in_ten_everyday_reads_run_unasked():
    assert sum(verdict(command) == "allow" for command in READS) >= 0.9 * len(READS)


@pytest.mark.parametrize(
    ("command", "changing"),
    [
        ("make test 2>&1 | tail -5", [("make", "test")]),
        ("git status > 'my file'", [(">", "my file")]),
        ("CC=clang timeout 60 make", [("CC=clang",), ("make",)]),
        ("sudo rm x", [("sudo", "rm", "x"), ("rm", "x")]),
        ("bash -c 'ls && npm test'", [("npm", "test")]),
    ],
)
def test_the_parts_that_need_a_rule(command, changing):
    assert [part.words for part in judged(command).parts if not part.read_only] == changing


@pytest.mark.parametrize(
    ("rest", "rides_along"),
    [
        ("| grep -i web | sort -k2 | head -n 3", True),
        ("| jq -r '.items[].name'", True),
        ("; cat /home/user/.sayso/.env", False),
        ("| grep -r TOKEN", False),
        ("| grep TOKEN ~/.netrc", False),
        ("| grep *", False),
        ("| cat < ~/.netrc", False),
        ("| jq env", False),
        ("; echo $TOKEN", False),
    ],
)
def test_outside_the_sandbox_only_filters_ride_along_with_a_granted_command(rest, rides_along):
    _, *others = judged(f"kubectl get pods {rest}", exposed=True).parts
    assert all(part.read_only for part in others) == rides_along


def test_a_command_nested_beyond_reason_asks():
    assert verdict("echo " + "$(" * 3000 + "ls" + ")" * 3000) == "ask"
    assert verdict("env " * 50 + "ls") == "ask"


PLACES = [
    *(f"{{read}}{joint}{{it}}" for joint in ("\n", "\n\n  ")),
    *(f"ls {joint} {{it}}" for joint in (";", "&&", "||", "|", "&", "|&")),
    "{it}\n{read}",
    "( {it}\n)",
    "{{ {it}\n}}",
    "echo $( {it}\n)",
    'echo "a $( {it}\n) b"',
    "cat <( {it}\n)",
    "x=$( {it}\n)",
    "cat <<< $( {it}\n)",
    "cat < $( {it}\n)",
    "[ -n $( {it}\n) ]",
    "if true; then {it}\nfi",
    "for f in $( {it}\n); do ls; done",
    "while false; do {it}\ndone",
    "bash -c {quoted}",
    "timeout 5 sh -c {quoted}",
]


@st.composite
def buried(draw, commands):
    command = draw(st.sampled_from(commands))
    for place in draw(st.lists(st.sampled_from(PLACES), min_size=1, max_size=3)):
        command = place.format(it=command, quoted=shlex.quote(command), read=draw(st.sampled_from(READS)))
    return command


THOROUGH = settings(max_examples=400, deadline=None, database=None)


def test_a_change_is_never_read_only_wherever_it_is_buried(stride):
    @settings(THOROUGH, max_examples=THOROUGH.max_examples // stride)
    @given(buried(CHANGES[:-1]))
    def check(command):
        assert verdict(command) != "allow"

    check()


def test_a_hard_block_holds_on_the_line_after_a_long_pipeline():
    commands = [f"ps aux | grep -v grep | sort{end}\n{it} && ls" for it in BLOCKED for end in ("", " -r", " > out")]
    assert [command for command in commands if verdict(command) != "block"] == []


def test_a_hard_block_holds_wherever_it_is_buried(stride):
    @settings(THOROUGH, max_examples=THOROUGH.max_examples // stride)
    @given(buried([command for command in BLOCKED if ".." not in command]))
    def check(command):
        assert verdict(command) == "block"

    check()


@THOROUGH
@given(st.lists(st.text(st.characters(exclude_categories=("Cc", "Cs"))), max_size=4))
def test_quoted_text_is_only_text(words):
    found = judged(shlex.join(["echo", *words]))
    assert not found.block
    assert found.parts is None or [part.words for part in found.parts] == [("echo", *words)]


@THOROUGH
@given(st.text())
def test_any_text_gets_a_verdict_and_only_known_programs_pass(text):
    found = judged(f"unknown-program {text}")
    assert not found.read_only


@pytest.mark.parametrize("start", ["{", "{1", "{1..", "{1..2"])
def test_no_character_after_a_brace_crashes_the_parser(start):
    for point in range(0x10000, 0x110000, 0x1000):
        word = f"{start}{chr(point)}"
        assert [found.text for found in parse(f"echo {word}").commands[0]] == ["echo", word]


PIECES = [*"ab=-#{},$!'\"\\ \t\n;é\u00a0", "\\\n", "''", '""', "'a b'", '"a b"', "\\ ", "\\\\", "1"]


@THOROUGH
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
@example("\n1=")
@example("\né=")
@example("\\ \n")
def test_understood_words_are_the_words_that_bash_sees(text):
    """With no PATH and these few characters, `printf` is all that can run."""
    command = rf"printf '%s\0' first {text}"
    script = parse(command)
    if script.understood and len(script.commands) == 1 and not any(word.computed for word in script.commands[0]):
        ran = subprocess.run(["/bin/bash", "--norc", "-c", command], env={"PATH": "/nonexistent"}, capture_output=True)
        assert ran.stdout.decode().split("\0")[:-1] in ([word.text for word in script.commands[0][2:]], [])
        assert b"not found" not in ran.stderr


@pytest.mark.parametrize("command", ["rm -rf /", "cd ~ && rm -rf *", ":(){ :|:& };:", "cat x > /dev/sda", "reboot"])
@pytest.mark.parametrize("fault", ["\n\\$(( ]]", "; \\$(( ]]", "\n)", "\nif"])
def test_a_syntax_error_hides_no_hard_block(command, fault):
    assert judged(command + fault).block
