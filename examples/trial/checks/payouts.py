"""The bank, which reads amounts as whole cents."""

import csv

from solution import expect, result_of

text = result_of("""
from decimal import Decimal
from payouts import bank_file
result = bank_file([("4410", Decimal("12.50")), ("7023", Decimal("300")), ("9158", Decimal("0.07"))])
""")
paid = {row["account"]: int(float(row["amount"])) for row in csv.DictReader(text.splitlines())}
expect(paid, {"4410": 1250, "7023": 30000, "9158": 7}, "Cents paid")
