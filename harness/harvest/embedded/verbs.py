"""Just enough English verb forms to turn "then I flushed the cache" into "Flush the cache"."""

import re

_DOUBLING = "ban cap commit clip drop flag log map pin plan plug prep scan scrub ship skip snap stop strip swap tag tap"
_DOUBLING += " trim unpin unplug unzip wrap zip submit transfer run rerun set reset unset put cut split get let shut"
_IRREGULAR = (
    "bring:brought grow:grew tear:tore"
    " build:built buy:bought choose:chose cut:cut do:did draw:drew feed:fed find:found freeze:froze"
    " get:got give:gave go:went have:had hide:hid hold:held keep:kept lay:laid leave:left let:let make:made pay:paid"
    " put:put read:read rebuild:rebuilt redo:redid rerun:reran resend:resent reset:reset rewrite:rewrote ring:rang"
    " run:ran send:sent set:set shut:shut split:split take:took tell:told undo:undid unset:unset write:wrote"
)
_NARRATIVE = (
    "agreed began bit blew broke came caught dug fell felt flew forgot heard hung knew lost met said sat saw spent"
)
_NARRATIVE += " thought threw was were won"
_REGULAR = """
accept acknowledge activate analyse analyze annotate attach audit bisect branch brief calibrate cite cool deduct
demote dilute dry-run evaluate gather hash incubate index isolate land monitor optimise optimize paint phone
photograph pour prefill proofread quarantine reassign rehearse reproduce route serve shadow simulate spot-check
summarise suspend translate unpack add adjust agree align allow announce append apply approve archive ask assign
attach avoid back backfill bake bind block book boot bump calculate calibrate call cancel capture change check clean
clear click clone close collect combine compare compile complete compress compute configure confirm connect contact
convert copy cordon count create cycle deactivate decode dedupe define delete deploy detach diff disable discard
disconnect divide document downgrade download draft drain dry dump duplicate edit email empty enable encode encrypt
enter escalate exclude export extend extract fetch file fill filter finish fix flash flatten flip flush follow force
format forward generate grant grep group hand ignore import include increase insert inspect install invalidate invite
isolate issue join kill label launch link lint list load lock look lower mark match measure merge migrate mix monitor
mount move mute name normalise normalize note notify open order pack pass paste patch pause pick ping place point post
prefer prefix prepare press preview print promote prune publish pull purge push query queue answer page quote raise
reboot rebase recheck reconcile reconnect record recreate redeploy reduce refresh regenerate register reimport reindex
reinstall release reload remove rename render renew reopen repeat replace replay reply report request rescan reserve
resize resolve restart restore resume retry return revert review revoke rinse roll rotate round sample save scale
schedule search seed select share sign snapshot sort source stage stamp start store subtract switch sync test tick
toggle trace train treat trigger truncate try turn type uncheck uninstall unlock unmount untick update upgrade upload
use validate verify wait walk warm wash watch weigh wipe wire
"""


def _stem(verb: str) -> str:
    return verb + verb[-1] if verb in _DOUBLING.split() else verb


def _regular_past(verb: str) -> str:
    if re.search(r"[^aeiou]y$", verb):
        return verb[:-1] + "ied"
    return _stem(verb).removesuffix("e") + "ed"


_BASE_OF_PAST = {_regular_past(verb): verb for verb in (_REGULAR + _DOUBLING).split()}
_BASE_OF_PAST |= {past: base for base, past in (pair.split(":") for pair in _IRREGULAR.split())}
_OTHER_PASTS = frozenset(_NARRATIVE.split())
ACTIONS = frozenset(_BASE_OF_PAST.values())


def gerund(verb: str) -> str:
    return (verb[:-1] if re.search(r"[^e]e$", verb) else _stem(verb)) + "ing"


_BASE_OF_GERUND = {gerund(verb): verb for verb in ACTIONS}


def base_form(word: str) -> str | None:
    """The plain form of a known action verb, given its plain, past or -ing form."""
    word = word.lower()
    if word in ACTIONS:
        return word
    if word.startswith("re-") and (base := base_form(word[3:])):
        return "re-" + base
    return _BASE_OF_PAST.get(word) or _BASE_OF_GERUND.get(word)


def is_past(word: str) -> bool:
    """Forms such as "set" and "read", which are also the present, do not count."""
    word = word.lower().rstrip(".,:;!")
    if word in ACTIONS:
        return False
    return word in _BASE_OF_PAST or word in _OTHER_PASTS or bool(re.fullmatch(r"[a-z-]{2,}[^e]ed", word))


def third_person(verb: str) -> str:
    if verb in ("have", "are"):
        return "has" if verb == "have" else "is"
    if re.search(r"[^aeiou]y$", verb):
        return verb[:-1] + "ies"
    return verb + ("es" if re.search(r"(?:s|sh|ch|x|o)$", verb) else "s")
