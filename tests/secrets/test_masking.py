import base64
import json
import random
import shlex
from urllib.parse import quote, quote_plus

import pytest

from hypersweep._secrets.masking import Mask, MaskedStream
from hypersweep.agent import secrets
from hypersweep.agent.secrets import Secrets

SECRET = "made/up+\"se'c ret\\é=Zq81"
KEY = "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\nQyNTUxOQAAACB3\n-----END KEY-----\n"


@pytest.mark.parametrize(
    "spell",
    [
        str,
        repr,
        json.dumps,
        quote,
        quote_plus,
        shlex.quote,
        lambda text: repr(text.encode()),
        lambda text: json.dumps(text, ensure_ascii=False),
    ],
)
def test_secret_is_masked_however_it_is_escaped(spell):
    assert Mask([SECRET]).whole(f"<{spell(SECRET)}>").strip("<>b'\"") == "***"


@pytest.mark.parametrize("user", ["", "a:", "an:", "ann:"])
@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
def test_secret_is_masked_inside_base64(user, encode):
    masked = Mask([SECRET]).whole(encode((user + SECRET).encode()).decode())
    before, _, after = masked.partition("***")
    assert len(before) <= (len(user) * 4 + 2) // 3 and len(after.rstrip("=")) <= 1


def test_value_of_several_lines_is_masked_behind_a_loggers_prefix_and_on_one_line():
    mask = Mask([KEY])
    assert mask.whole("".join(f"INFO {line}\n" for line in KEY.splitlines())) == "INFO ***\n" * 4
    assert mask.whole(repr(KEY.strip())) == "'***'"


def test_short_values_and_numbers_leave_other_words_and_numbers_alone():
    mask = Mask(["test", "5432", "1", "true", "20240101"])
    kept = "latest loss=0.5432 n=54321 step 1 true acc=0.20240101"
    assert mask.whole(f"{kept} user=test port 5432.") == f"{kept} user=*** port ***."


@pytest.mark.parametrize("seed", range(20))
def test_stream_gives_the_same_wherever_its_chunks_end(seed):
    rng = random.Random(seed)
    values = ["".join(rng.choices("abc", k=length)) + "Z" for length in rng.sample([4, 7, 13, 14, 22, 40, 600], 3)]
    text = "".join(rng.choice([*values, values[0][:-1], " ", "\n", "ab", "0.5"]) for _ in range(150)).encode()
    # With many secrets, the mask looks words up in place of searching for each.
    absent = [rng.randbytes(length).hex() for length in [rng.choice([8, 12, 20])] * rng.choice([0, 30])]
    mask, stream, shown, done = Mask(values + absent), MaskedStream(), b"", 0
    while done < len(text):
        shown += stream.feed(text[done : (done := done + rng.choice([1, 2, 9, 300]))], mask)
    shown += stream.feed(b"", mask)
    # Secrets that touch are one mask or two, as the chunks fall.
    assert shown.replace(b"*", b"") == mask.whole(text.decode()).encode().replace(b"*", b"")
    assert not any(value.encode() in shown for value in values if len(value) >= 8)


def test_stream_holds_back_only_what_may_be_a_secret():
    mask, stream = Mask(["made-up-key"]), MaskedStream()
    assert [stream.feed(chunk, mask) for chunk in (b"50%\r", b"a made-", b"up story", b" made", b"")] == [
        b"50%\r",
        b"a ",
        b"made-up story",
        b" ",
        b"made",
    ]


@pytest.mark.parametrize(
    ("cut", "shown"),
    [
        ("key made-up-Zq8", "key ***"),
        ("'key made-up-Zq8...' is wrong", "'key ***...' is wrong"),
        ("up-Zq81xk is wrong", "*** is wrong"),
        ("│ key made-up │\n│ -Zq81xk │", "│ key *** │\n│ *** │"),
        ("...1xk and mad... in the drama...", "...*** and ***... in the drama..."),
        ("a made-up story", "a made-up story"),
    ],
)
def test_what_a_cut_left_of_a_secret_is_masked(cut, shown):
    assert Secrets({"API_KEY": "made-up-Zq81xk"}, []).text(cut) == shown


def test_message_loses_credentials_that_the_worker_was_never_given():
    message = "GET https://ann:pa55@host/x --token=made-up-1 failed. Unexpected token: identifier"
    message += """ login(api_key=args.api_key, flag=f"--token={os.environ['KEY_1']}")"""
    assert Secrets({}, []).text(message) == message.replace("pa55", "***").replace("made-up-1", "***")


def test_report_keeps_its_objective_whatever_the_secrets_are():
    known = Secrets({"HYPERSWEEP_SECRET_0": "score", "PIN_PASSWORD": "80412233", "API_KEY": "made-up-key"}, [])
    report = {"step": 1, "metrics": {"score": 0.5, "pin": 80412233.0, "made-up-key/loss": 2.0}, "line": "made-up-key"}
    assert known.report(report, "score") == {"step": 1, "metrics": {"score": 0.5, "***/loss": 2.0}, "line": "***"}


def test_mounted_files_are_masked_with_the_values_inside_them_also_after_they_change(tmp_path, monkeypatch):
    monkeypatch.setattr(secrets, "_REREAD_SECONDS", -1)
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/credentials").write_text("[default]\nregion = eu-west-1\nsecret_access_key = made-up-key\n")
    (tmp_path / "token").write_text("first-token\n")
    known = Secrets({"HYPERSWEEP_MASKED_FOLDERS": f"{tmp_path}/folder:{tmp_path}/token:{tmp_path}/none"}, [])
    assert known.text("made-up-key in eu-west-1 first-token") == "*** in eu-west-1 ***"
    (tmp_path / "token").write_text("second-token\n")
    assert known.output(MaskedStream(), b"first-token second-token\n") == b"*** ***\n"
