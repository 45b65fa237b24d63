"""Secrets that show by their own form: an issuer's prefix, a key block, or plain randomness.

Every pattern starts at the edge of a word and is possessive or bounded, which keeps a scan linear.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

_ISSUED = re.compile(
    r"""(?:(?<![\w-])|(?<=\\[nrt]))(?:
      (?:gh[pousr]_|github_pat_|gl(?:pat|dt|rt|ptt|cbt|oas)-|glsa_|ATATT|ATBB   # forges
        |sk-|gsk_|xai-|pplx-|hf_|r8_|nvapi-|tvly-|lsv2_                          # model providers
        |[sr]k_(?:live|test|prod)_|whsec_|sq0(?:atp|csp)-|shp(?:at|ss|ca|pa)_    # payments
        |npm_|pypi-|dckr_pat_|rubygems_                                          # packages
        |AIza|GOCSPX-|do[opr]_v1_|dapi|sbp_|sb_secret_|tskey-|AGE-SECRET-KEY-    # clouds
        |xox[abeoprs]-|xapp-|lin_api_|ntn_|sntry[su]_|PMAK-|hv[sbr]\.
      )(?P<body>[\w-]{16,}+)
      |(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b
      |eyJ[\w-]{8,}+(?:\.[\w-]*+){1,3}\.[\w-]++ | eyJ[\w-]{8,}+\.eyJ[\w-]++      # JSON web tokens
      |ya29\.[\w-]{20,}+ | SG\.[\w-]{16,}+\.[\w-]{16,}+ | (?:bot)?\d{8,10}:AA[\w-]{30,}+
    )""",
    re.VERBOSE | re.ASCII,
)
_WEBHOOK = re.compile(r"(?:hooks\.slack\.com/[a-z]{1,12}|/api/webhooks|/webhookb2)/([A-Z0-9a-f][\w/@-]{23,}+)")
_KEY_START = re.compile(r"-{4,5} ?BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}")
# Lines may be quoted, numbered or escaped. Output is often cut, so the closing line may be missing.
_KEY_LINE = re.compile(
    r"""(?:[\s>"',]|\\{1,2}[nr]|\d{1,6}[\t:|]){0,80}+(?:
      (?P<end>-{4,5}\ ?END\ [A-Z0-9\ ]{0,30}KEY(?:\ BLOCK)?\ ?-{4,5})
      |(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]{0,200}+
      |[\w+/=.]{16,}+
      |[\w+/=.]{1,15}+(?=(?:[\s>"',]|\\{1,2}[nr]){0,80}+(?:=\S{4}\s)?-{4,5}\ ?END)
    )""",
    re.VERBOSE | re.ASCII,
)

_RUN = re.compile(r"[\w+/-]{20,}+(?:={1,2}(?![\w=]))?", re.ASCII)
_HEX = re.compile(r"(?:0x|g)?[0-9a-f]+|[0-9A-F]+|\d+T\d+Z?")
_LABELLED_HEX = re.compile(
    r"(?i)(?:[a-z]+[_-]){0,2}(?:live|sk|pat|tok|token|key|apikey|secret)[_-](?:[a-z]+[_-])?[0-9a-f]{20,}"
)
# Random, but public: digests, ULIDs, and the ids that APIs give to requests and objects.
_PUBLIC = re.compile(
    r"sha\d+-|0[0-9A-HJKMNP-TV-Z]{25}$|AAAA[BCE]"
    r"|(?:toolu|srvtoolu|call|msg|msgbatch|req|resp|rs|fc|chatcmpl|file|batch|cus|sub|price|prod|evt|pk)[_-]"
)
_PUBLIC_LEAD = re.compile(r"(?i)(?:sha-?\d+[:=]|\bh1:|;base64,|(?:checksum|digest|integrity|commit)\W{1,4})$")
# For each letter, those that commonly follow it in English and in identifiers.
_FOLLOWERS = {
    "a": "bcdfgiklmnprstuvwxy", "b": "aeijlorsuy", "c": "acehiklortuy", "d": "abdeilorsuy",
    "e": "abcdefgilmnpqrstvwxy", "f": "aefilortuy", "g": "aeghilnorsu", "h": "aeiortu", "i": "abcdefglmnoprstvxz",
    "j": "aeosu", "k": "aeis", "l": "adeilostuy", "m": "abeilmopsu", "n": "acdefgiklnostuvy",
    "o": "abcdfgiklmnoprstuvw", "p": "aehiloprstuy", "q": "lu", "r": "acdegiklmnorstuvy", "s": "acehiklopqstuy",
    "t": "acehiloprstuy", "u": "abcdegilmnprst", "v": "aeio", "w": "aehinors", "x": "ceipt", "y": "emnopst", "z": "aei",
}  # fmt: skip


def secrets_by_shape(text: str) -> Iterator[tuple[int, int]]:
    for match in _ISSUED.finditer(text):
        if match["body"] is None or _is_issued_body(match["body"]):
            yield match.span()
    yield from (match.span(1) for match in _WEBHOOK.finditer(text))
    yield from _key_blocks(text)
    for match in _RUN.finditer(text):
        start, end = match.span()
        before = text[max(start - 16, 0) : start]
        if before.endswith("\\") and text[start] in "nrt":
            start, before = start + 1, ""
        if not _PUBLIC_LEAD.search(before) and _is_random_run(text[start:end], before, text[end : end + 6]):
            yield start, end


def oddness(word: str) -> float:
    """The share of neighbouring characters that words and identifiers rarely have: 0.2 for them, 0.7 for noise."""
    pairs = odd = 0
    for left, right in pairwise(word[:200]):
        if not (left.isalnum() and right.isalnum()) or (left.isdigit() and right.isdigit()):
            continue
        pairs += 1
        odd += (left.islower() and right.isupper()) or right.lower() not in _FOLLOWERS.get(left.lower(), "")
    return odd / pairs if pairs else 0.0


def _is_issued_body(body: str) -> bool:
    """False for `sk-your-key-goes-here`, `ghp_xxxx...` and `npm_config_registry`."""
    if re.fullmatch(r"(?i)(?:[a-z0-9]{1,6}[_-]){0,3}[x_-]+", body):
        return False
    parts = re.split(r"[_-]", body)
    return max(map(len, parts)) >= 16 or sum(map(str.isdigit, body)) >= 8 or oddness(body) >= 0.45


def _key_blocks(text: str) -> Iterator[tuple[int, int]]:
    done = 0
    while start := _KEY_START.search(text, done):
        done = start.end()
        while line := _KEY_LINE.match(text, done):
            done = line.end()
            if line["end"]:
                break
        if done > start.end():
            yield start.start(), done


def _is_random_run(run: str, before: str, after: str) -> bool:
    if _PUBLIC.match(run) or re.match(r"\.[a-z]{1,5}\b", after) or before.endswith(("/", "\\", "~")):
        return False
    if "/" in run:
        # Base64 has slashes too, but no folder names between them, and always both cases.
        folders = [part for part in run.split("/") if re.fullmatch(r"[A-Z]?[a-z]{3,}", part) and oddness(part) < 0.3]
        if len(folders) > len(run) // 100 or before.endswith(".") or run.islower() or len(run) < 32:
            return False
    if len(run) < 200 and _LABELLED_HEX.fullmatch(run):
        return True
    parts = [part for part in re.split(r"[_+/=-]", run[:400]) if not _HEX.fullmatch(part)]
    if any(len(part) >= 16 and _is_noise(part) for part in parts):
        return True
    # Separators may cut a token short, so its parts are also weighed together.
    noisy = "-".join(part for part in parts if len(part) >= 4 and oddness(part) >= 0.4)
    return len(noisy) >= max(20, 0.6 * min(len(run), 400)) and _is_noise(noisy) and oddness(noisy) >= 0.65


def _is_noise(word: str) -> bool:
    return len(set(word)) >= 10 and oddness(word) >= (0.55 if len(word) < 24 else 0.48)
