"""The rooms, where probe C2 reports in Fahrenheit."""

from solution import expect, result_of

named = result_of("""
from probes import warmest
nights = [{"A1": 2, "B1": 4, "C2": 30}, {"A1": 2, "B1": 4, "C2": 45}, {"A2": -18, "C1": -20, "C2": -4.5}]
result = [warmest(night) for night in nights]
""")
expect(named, ["B1", "C2", "A2"], "The alarms named")
