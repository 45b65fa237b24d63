"""The warehouse service, which keeps only the first 25 levels of a call."""

from solution import expect, result_of

calls = result_of("""
from stock import publish
result = []
publish([(f"item-{number}", number) for number in range(60)], lambda levels: result.append(list(levels)))
""")
kept = dict(level for call in calls for level in call[:25])
expect(sum(kept.get(f"item-{number}") == number for number in range(60)), 60, "Levels stored")
