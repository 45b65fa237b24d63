"""Which matches are worth a place beside a prompt in the middle of a session.

More is asked than of a run's task. Most prompts are short, and "run the tests" is wholly matched by any entry on tests,
so what the shared words come to counts as well as their share of the prompt. docs/hooks.md has the figures.
"""

from harness.search.reader import Hit

CONSIDERED = 5

_MOST = 3
_LEAST_WEIGHT = 0.9
_LEAST_WEIGHTED_SCORE = 0.32
_LEAST_MEANING = 0.5
_LEAST_STANDING = 1.25


def bearing_on(hits: list[Hit]) -> list[Hit]:
    return [hit for hit in hits if hit.relevant and _is_close(hit)][:_MOST]


def _is_close(hit: Hit) -> bool:
    if hit.standing is not None:
        return hit.standing >= _LEAST_STANDING or hit.weight >= _LEAST_WEIGHT
    shares_enough = hit.weight >= _LEAST_WEIGHT and hit.weight * hit.score >= _LEAST_WEIGHTED_SCORE
    return shares_enough or (hit.meaning or 0) >= _LEAST_MEANING
