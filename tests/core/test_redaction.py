"""What is taken for a credential, and what is left alone."""

import time

import pytest

from roost.core.redaction import MARK, Redactor

RANDOM = "Zq8xV3mN5bK7cW1dF9gH2jL4pR6sT0uY8aE3"
BODY = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7"
BEGIN, END = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))
PREFIXES = ["sk-ant-api03-", "sk-proj-", "sk_live_", "ghp_", "github_pat_", "glpat-", "xoxb-"]


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        *(("use {} now", prefix + RANDOM) for prefix in [*PREFIXES, "AIza", "hf_", "npm_"]),
        ("id {}.", "AKIA" + "ABCDEFGH12345678"),
        ("a\\n{}", "ghp_" + RANDOM),
        ("密钥是{}。", "ghp_" + RANDOM),
        ("({})", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
        ("key:\n{}\nafter", f"{BEGIN}\nProc-Type: 4,ENCRYPTED\n\n{BODY}\nab==\n{END}"),
        ("+{}\n\nIt was cut off.", f"{BEGIN}\n+{BODY}\n+{BODY}"),
        ("postgres://app:{}@db:5432/x", "p@ss:word"),
        ("redis://:{}@cache", "pw"),
        ("curl -H 'Authorization: Bearer {}' x", "abc.def"),
        ('{{"authorization": "Basic {}"}}', "dXNlcjpwYXNz"),
        ("curl -s -u admin:{} x", "hunter2"),
        ("Cookie: {}\nHost: x", "sid=abc; theme=dark"),
        ("export SECRET={} && run", "a&b!c"),
        ("DB_PASSWORD='{}' run", "two words"),
        ("PGPASSWORD={} psql", "x"),
        ("OPENAI_KEY = {}", "abc"),
        ('cmd="MY_TOKEN={}"', "abc"),
        ('{{"clientSecret": "{}", "n": 1}}', 'a\\"b'),
        ('{{\\"api_key\\": \\"{}\\"}}', "abc"),
        ("  password: {}\n  user: me", "hunter2"),
        ("aws_secret_access_key = {}", "wJalr/K7MDENG+bPx"),
        ("https://x/?access_token={}&page=2", "abc123"),
        ("X-Api-Key: {}", RANDOM),
        ("login --password {} --user me", "hunter2"),
        ("login --token={}", "abc"),
        ("mysql -u root -p{} shop", "hunter33"),
        ("sshpass -p '{}' ssh db", "hunter33"),
        ("redis-cli -h cache -a {} ping", "hunter33"),
        ("- **Password:** `{}`.", "hunter33"),
        ("\x1b[1mkey\x1b[m \x1b[32m{}\x1b[0m.", "ghp_" + RANDOM),
        ("\x1b[01;31m\x1b[KTOKEN\x1b[m\x1b[K={}\n", "abc"),
        ("\\u001b[31m{} ", f"ghp_\\u001b[0m{RANDOM}"),
    ],
)
def test_a_credential_goes_and_what_is_around_it_stays(around, secret):
    redacted = Redactor().text(around.format(secret))
    assert redacted == around.format(MARK)


@pytest.mark.parametrize(
    "text",
    [
        "max_tokens=100, token_count=3, tokenizer=bpe, PWD=/home/me, sort_key=name",
        "def f(token: str, password: string): token = lexer.next(); if token == other: pass",
        'TOKEN=$GITHUB_TOKEN SECRET="${X}" PASSWORD=<yours> PASSWORD_FILE=/run/x API_KEY=',
        "-H 'Authorization: Bearer $TOKEN' https://example.com:8080/a@b git@github.com:a/b",
        "the task-management-and-planning-board at 3f9c01ab52de3f9c01ab52de3f9c01ab52de3f9c",
        "About the token: it expires.",
        'mysql -P3306 -p shop && mkdir -pv x; mysql -p"$PASS"; TOKEN=`cat file`',
    ],
)
def test_code_and_prose_are_left_alone(text):
    assert Redactor().text(text) == text


def test_the_environments_secrets_go_wherever_they_are():
    redactor = Redactor(
        {"MY_TOKEN": 'plain"words here', "URL": "pg://u:swordfish@h", "EDITOR": "emacsclient"}
        | {"USE_TOKEN": "true", "GOOGLE_APPLICATION_CREDENTIALS": __file__}
    )
    text = f'xplain"words herex plain\\"words here swordfish emacsclient true {__file__} plain"wo…'
    assert redactor.text(text) == f"x{MARK}x {MARK} {MARK} emacsclient true {__file__} {MARK}…"
    assert redactor.found == 4


def test_data_is_redacted_by_its_keys_too():
    data = {"headers": {"Authorization": "x"}, "all": [{"apiKey": "y", "max_tokens": 5}, "TOKEN=z"]}
    assert Redactor().value(data) == {
        "headers": {"Authorization": MARK},
        "all": [{"apiKey": MARK, "max_tokens": 5}, f"TOKEN={MARK}"],
    }


def test_no_text_takes_quadratic_time():
    """At this length, that would be minutes."""
    for unit in (
        *("a", "A", " ", "-", "eyJ-", "\\neyJ", "sk-", "://a:", "://a", "token=", "token=f(", "a:"),
        *('token="', 'token=\\"', "--token ", "TOKEN=a&", "Cookie:", "curl ", "Bearer ", BEGIN),
        *("mysql", "token=`", "\x1b[", "\x1b[mTOKEN=a "),
    ):
        began = time.process_time()
        Redactor({"TOKEN": "a" * 30}).text(unit * (200_000 // len(unit)))
        assert time.process_time() - began < 3, unit
