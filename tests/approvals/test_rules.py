"""What rules make of command lines, and whether a real shell agrees."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roost import RoostError
from roost.approvals import matching, shell
from roost.sessions.rules import RuleRow


def verdict(text, allow=(), deny=()):
    rules = [RuleRow(None, "allow", matching.written(matching.words_of(one))) for one in allow]
    rules += (RuleRow(None, "deny", matching.written(matching.words_of(one))) for one in deny)
    finding = matching.judge(text, rules)
    return finding and finding.verdict


ALLOWED = ("npm test", "git status", "grep", "npm run test:*", "./scripts/*", "CI=1 make")


@pytest.mark.parametrize(
    "text",
    [
        "npm test",
        "  npm   'test' -- --watch=false  # all of them",
        "npm test 2>&1 | grep -v 'a;b' && git status >/dev/null\ngrep \"x$\" *.py",
        "npm \\\n  test",
        "npm run test:unit",
        "./scripts/lint --fix",
        "CI=1 make all",
        'grep -E "a$|b$\\|c" "exit $?"',
        "git status \"$(cat <<'EOF'\nDon't `quote` (this)\n\n$HOME\nEOF\n)\"",
    ],
)
def test_an_allow_rule_covers_a_line_whose_every_part_matches(text):
    assert verdict(text, ALLOWED) == "allow"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "npm testing",
        "npm test; touch x",
        "npm test\ntouch x",
        "npm test & touch x",
        "npm test | sh",
        "npm test $(touch x)",
        'npm test "`touch x`"',
        "npm test <(touch x)",
        "npm test > notes",
        "npm test >/dev/null.txt",
        "npm test 2>&1x",
        "npm test #'\ntouch x #'",
        "grep a#b; touch x",
        "npm test $FLAGS",
        "NODE_OPTIONS=--require=./x npm test",
        "./npm test",
        "npm t?st",
        "sudo npm test",
        "grep() { touch x; }; grep",
        "./scripts/../../bin/sh",
        "npm test 'open",
        "npm test\r",
        "npm test \"$(cat <<'E'\nE\ntouch x\nE\n)\"",
        'npm test "$(cat <<E\n`touch x`\nE\n)"',
    ],
)
def test_an_allow_rule_covers_nothing_else(text):
    assert verdict(text, ALLOWED) is None


DENIED = ("git push", "rm -rf", "terraform apply --auto-approve")


@pytest.mark.parametrize(
    "text",
    [
        "git push",
        "git status && git push origin main",
        "/usr/bin/git -C repo -c a=b --no-pager push",
        "g'i't \\push",
        "GIT_TRACE=1 sudo -u deploy timeout 5 git push",
        "bash -lc 'cd x; git push'",
        "sudo sh -c \"eval 'git push'\"",
        'echo "$(git push)"',
        "echo `git push`",
        "cat <<END\n$(git push)\nEND",
        "cat <<-'END'\n\tit's text\n\tEND\ngit push",
        "for r in a b; do (git push $r); done",
        "if true; then >log git push; fi",
        "case $x in a) git push;; esac",
        "rm -fr build",
        "rm -v -f build -r",
        "find . -name x -exec rm -rf {} +",
        "ls | xargs rm -rf",
        "uv run rm -rf build",
        "rm -Rf build",
        "rm --force --recursive build",
        "python3 -m terraform apply --auto-approve",
        "npx -y terraform@latest apply --auto-approve",
        "bash -o pipefail <<END\ngit push\nEND",
        'docker run --rm -v "$PWD:/w" -w /w image git push',
        'ssh -t "$host" "cd $dir && git push"',
        "$SUDO git push",
        "cmd='git push'; $cmd origin",
        'x="$(case $a in b) ls;; *) git push;; esac)"',
        "[[ -n $(git push) ]]",
        "a=(b $(git push))",
        "echo $(( 1 + $(git push) ))",
        "terraform -chdir=infra apply -var a=b --auto-approve=true",
    ],
)
def test_a_deny_rule_finds_its_command_and_wins(text):
    assert verdict(text, ("git", "rm", "echo"), DENIED) == "deny"


@pytest.mark.parametrize(
    "text",
    [
        "$GIT push",
        "git $VERB",
        "git pu{sh,ll}",
        "git p*",
        "git $'push'",
        "rm $FLAGS build",
        'bash -c "$SCRIPT"',
        'eval "$(make print)"',
        "echo git push | sh",
        "cat x | bash -euo pipefail",
        "bash <(cat x)",
        "rm ${FLAGS:--rf} build",
        'git -C "$repo" "$verb"',
        pytest.param("sudo " * 1500 + "ls", id="deep"),
        "echo push | xargs git",
        "git push 'open",
        "$(" * 100 + ")" * 100,
        pytest.param("echo " + "x" * shell.MAX_LENGTH, id="long"),
    ],
)
def test_a_line_that_may_hide_a_denied_command_is_suspect(text):
    assert verdict(text, ("git",), DENIED) == "suspect"


@pytest.mark.parametrize(
    "text",
    [
        "git stash push",
        "git commit -m 'git push later'",
        "git commit -m \"$(cat <<'END'\nDon't (yet) git push\nEND\n)\"",
        "git add $FILES",
        "echo git push # git push",
        "rm -f *.log",
        "[ -f x ] && bash build.sh $((1 + 2))",
        "find . -name '*.py' | xargs grep -l push",
        '"$HOME/.venv/bin/pytest" -q',
        "timeout 5 pytest $FILE",
        "terraform apply",
        "bash --version; command -v sh",
        'bash "$root/test.sh" -s; bash -c "cd $dir && make"; bash <<END\nmake\nEND',
        'find "$dir" -name sh -exec grep -l "it\'s" {} \\;',
        "git ls-files | xargs grep -n 'git push' | xargs rm -f",
        'env PATH="$PWD/bin:$PATH" timeout $T make',
        "uv run python -c \"import sys; [print(x['a']) for x in sys.path]\"",
        'npm run test -- -t "doesn\'t crash"',
        pytest.param("uv run ruff check" + " a.py" * 200, id="many"),
        'trap \'rm -f "$tmp"\' EXIT; rm -r "$d" /tmp/x.$$ a.{o,so}',
        'git -C "$repo" status; git --no-pager log HEAD@{1} --grep push',
        "$PYTHON -m pytest",
        'a=(*.py "$b"); (( $n > 3 )); i=$(($i + 1)); [[ $a == b && $c =~ ^(d|e)$ ]]',
        "case $(uname) in\n  Linux*) ls;;\n  *) ls;;\nesac",
    ],
)
def test_a_deny_rule_leaves_other_commands_alone(text):
    assert verdict(text, deny=DENIED) is None


@pytest.mark.parametrize("typed", ["git push", " git  'push' * ", "Bash(git push:*)"])
def test_a_rule_has_one_spelling(typed):
    assert matching.written(matching.words_of(typed)) == "git push"


@pytest.mark.parametrize("typed", ["", "*", "a && b", "a > b", "a $B", "'a", "a" * 501])
def test_what_is_no_rule_is_refused(typed):
    with pytest.raises(RoostError):
        matching.words_of(typed)


PIECES = (
    *("ok", "ok ", "no", "no x", " ", " x", "'", '"', "\\", "\n", ";", "&&", "|", "#", "(", ")"),
    *("$(", "`", "$", "${u:-", "}", "{ ", "<<E", "<<'E'", "\nE\n", " 2>&1", "u=1 ", "eval ", "! "),
    *("((", "))", "u=(", "[[ ", " ]]", "case x in ", "x)", ";;", " esac", "$?", "$u "),
)
lines = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
# Each command that bash would run says its name, and does nothing.
SPY = """command_not_found_handle() { echo "$1" >&3; }
exec 3>&1; PATH=/nonexistent
for line; do (eval " $line"; wait) </dev/null >/dev/null 2>&1; echo '<>'; done"""


@settings(max_examples=15)
@given(st.lists(lines, min_size=40, max_size=40))
def test_bash_runs_only_what_was_allowed_and_nothing_denied_unnoticed(texts):
    texts = [start + text for text in texts for start in ("", "ok ")]
    spied = subprocess.run(["bash", "-c", SPY, "bash", *texts], capture_output=True, text=True)
    for text, names in zip(texts, spied.stdout.split("<>\n")[:-1], strict=True):
        ran = set(names.split("\n")) - {""}
        assert ran <= {"ok"} or verdict(text, ["ok"]) is None, text
        assert "no" not in ran or verdict(text, deny=["no"]) is not None, text
