import json
import random
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.base.secrets import REDACTED, find_secrets, redact

BASE62 = string.ascii_letters + string.digits
HEX = "0123456789abcdef"
WEAK = "hunter" + "22"


def noise(length, alphabet=BASE62, seed=0):
    return "".join(random.Random(seed).choices(alphabet, k=length))


def key_line(word):
    return f"-----{word} RSA PRIVATE " + "KEY-----"


@pytest.mark.parametrize(
    "secret",
    [
        "ghp" + "_" + noise(36),
        "ghp" + "_" + "a" * 36,
        "github" + "_pat_" + noise(22) + "_" + noise(59),
        "glpat" + "-" + noise(20),
        "sk" + "-ant-api03-" + noise(90, BASE62 + "-_"),
        "sk" + "-" + noise(32, HEX),
        "sk" + "_live_" + noise(24),
        "xoxb" + "-1234567890-1234567890-" + noise(24),
        "AK" + "IA" + noise(16, string.ascii_uppercase),
        "AI" + "za" + noise(35),
        "ey" + "J" + noise(20) + ".ey" + "J" + noise(40) + "." + noise(43),
        "acme_live_" + noise(32, HEX),
        "zq-" + noise(24),
        noise(20) + "/" + noise(10, seed=1) + "+" + noise(8, seed=2),
        noise(32, string.ascii_lowercase + string.digits),
    ],
    ids=lambda secret: secret[:6],
)
def test_a_token_goes_wherever_it_stands(secret):
    for form in ("It failed with {}.", "`{}`", "{}", '{{"out": "line\\n{}\\n"}}', "用{}登录"):
        assert redact(form.format(secret)) == form.format(REDACTED)
    assert find_secrets(f"use {secret} here") == [secret]


@pytest.mark.parametrize(
    "form",
    [
        "export DB_PASSWORD={} && make",
        "PGPASSWORD='{}' psql",
        "password: {}",
        "**Password:** {}",
        '{{"clientSecret": "{}", "id": 4}}',
        '{{\\"api_key\\": \\"{}\\"}}',
        "<password>{}</password>",
        "login --password {} --verbose",
        "login --api-token={}",
        "postgres://app:{}@db.internal:5432/app",
        "redis://:{}@cache",
        "https://example.com/a?access_token={}&page=2",
        "Server=db;Password={};Database=app",
        "curl -H 'Authorization: Bearer {}' localhost",
        "X-Api-Key: {}",
        "curl -s -u admin:{} localhost",
        "mysql -u root -p{} app",
        "docker login -u ci -p {}",
        "The token is {}.",
        "The password for the staging database is `{}`, for now.",
        "My API key was {}, I think",
        "log in (password {}) first",
    ],
)
def test_a_weak_secret_is_known_by_its_context(form):
    assert redact(form.format(WEAK)) == form.format(REDACTED)


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ("DB_PASSWORD={}", "swordfish"),
        ("  password: {}\n  user: app", "swordfish"),
        ('password = "{}"', "correct horse battery"),
        ("The password is {}.", "correct-horse-battery-staple"),
        ("amqp://app:{}@broker", "p@ss:w0rd"),
        ("amqp://app:{}@broker", "ab/cd9"),
        ("The password is {}.", "swordfish"),
        ("creds: admin / {}", WEAK),
        ("API_TOKEN={}", "MADE_UP_" + "9F3K2L"),
        ("https://example.com/hook/{}", noise(24)),
        ("API_KEY={}", noise(40, HEX)),
        ("the token is {}", "123e4567-e89b-42d3-a456-426614174000"),
        ("Cookie: theme=dark; sid={}", noise(16, HEX)),
        ("https://hooks.slack.com/services/{}", "T0000000/B0000000/" + noise(24)),
    ],
)
def test_words_and_hashes_go_where_the_context_is_sure(form, secret):
    assert redact(form.format(secret)) == form.format(REDACTED)


@pytest.mark.parametrize("newline", ["\n", "\\n", "\n> ", " "])
@pytest.mark.parametrize("closed", [True, False])
def test_a_key_block_goes_even_when_cut_short(newline, closed):
    lines = [key_line("BEGIN"), noise(64), noise(64, seed=1), *(["ab==", key_line("END")] if closed else [])]
    assert redact(f"Before\n{newline.join(lines)}\nAfter that it works.") == f"Before\n{REDACTED}\nAfter that it works."


@pytest.mark.parametrize(
    "text",
    [
        f"Fixed in {noise(40, HEX)}, image sha256:{noise(64, HEX)}, v1.2-14-g{noise(12, HEX)}",
        f"integrity sha512-{noise(86)}== and call toolu_01{noise(22)}",
        "Run 123e4567-e89b-42d3-a456-426614174000 at 20260102T030405Z-a1b2c3",
        f"/var/folders/zz/{noise(30)}/T/build and src/components/UserProfileCard2/index.tsx",
        "AbstractSingletonProxyFactoryBean XMLHttpRequestEventTarget test_utf8_to_base64_v2_roundtrip",
        "x86_64-unknown-linux-gnu cp311-cp311-manylinux_2_17_x86_64 TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
        "TOKEN=$TOKEN API_KEY=<key> password: ${DB_PASSWORD} secret={{ vault.secret }} --password $PW",
        "OPENAI_API_KEY=sk-... or API_KEY=your-api-key-here or ghp_xxxxxxxxxxxxxxxxxxxx",
        "postgres://user:password@host/db and http://localhost:3000/@scope/name and ssh://git@host:22/a",
        "Authorization: Bearer $TOKEN, and the Authorization: header needs a Bearer token.",
        "The password is stored in 1Password. The token is base64-encoded. The secret is rotated every 90 days.",
        "The token is expired; the password is wrong; the cache key is user_id; the key is `v2-deps`.",
        "Password: ask the on-call engineer. The --password flag is ignored.",
        "max_tokens=4096 token_limit: 100000 PWD=/home/app TOKEN_FILE=/run/secrets/token",
        'token = os.environ["TOKEN"]\npassword = settings.db_password\nconnect(password=password)\npassword: str',
        "Set npm_config_registry_timeout and see sk-learn-compatible-estimators.",
        f"A file that starts with {key_line('BEGIN')} is in the old format.",
        "secret: app-tls-v2, and the password is mandatory. The password is case-sensitive.",
        "--- PASS: TestLogin2 (0.01s)",
    ],
)
def test_what_is_no_secret_stays(text):
    assert redact(text) == text
    assert find_secrets(text) == []


def test_nearly_every_random_token_is_caught():
    tokens = [noise(32, BASE62 + "-_", seed) for seed in range(300)]
    assert sum(redact(f"got {token} back") == f"got {REDACTED} back" for token in tokens) >= 291


def test_a_secret_met_in_one_text_leaves_another():
    note = f"I logged in with {WEAK} and it worked"
    assert redact(note) == note
    assert redact(note, known=find_secrets(f"DB_PASSWORD={WEAK}")) == f"I logged in with {REDACTED} and it worked"
    assert WEAK not in redact(f"{note}\npassword: {WEAK}")


def test_a_stock_password_stays_in_prose():
    assert redact("POSTGRES_PASSWORD=postgres starts postgres") == f"POSTGRES_PASSWORD={REDACTED} starts postgres"


def test_secrets_of_the_environment_go(monkeypatch):
    monkeypatch.setenv("BILLING_TOKEN", "plain-words-that-open-doors")
    monkeypatch.setenv("DATABASE_URL", f"postgres://app:{WEAK}@db/app")
    monkeypatch.setenv("LOCAL_API_KEY", "not-needed")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "/etc/service-account.json")
    harmless = "not-needed /etc/service-account.json"
    assert redact(f"plain-words-that-open-doors {WEAK} {harmless}") == f"{REDACTED} {REDACTED} {harmless}"


def test_thousands_of_secrets_all_go():
    secrets = [f"pw{number}zz" for number in range(1000, 4000)]
    cleaned = redact("\n".join(f"password={secret} then {secret}." for secret in secrets))
    assert set(cleaned.splitlines()) == {f"password={REDACTED} then {REDACTED}."}


def test_json_stays_json():
    line = json.dumps({"output": f'PASSWORD={WEAK}\nnext "token": "{noise(12)}9"'})
    assert json.loads(redact(line)) == {"output": f'PASSWORD={REDACTED}\nnext "token": "{REDACTED}"'}


@pytest.mark.parametrize("unit", ["a", "token=", "password is ", "://a:", "eyJ-", key_line("BEGIN"), 'secret:"'])
def test_a_full_size_hostile_note_is_handled(unit):
    assert redact(unit * (256 * 1024 // len(unit)) + f"\n\npassword: {WEAK}").endswith(f"password: {REDACTED}")


FRAGMENTS = [*" \n=:\"'`@/.-", "password", "token", " is ", "://", "--", WEAK, noise(24), REDACTED, "Bearer ", "x"]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=30).map("".join))
def test_redacting_twice_changes_nothing(text):
    once = redact(text, known=["REDACT", ""])
    assert redact(once, known=["REDACT", ""]) == once
