from decimal import Decimal


def bank_file(payouts: list[tuple[str, Decimal]]) -> str:
    """CSV with the header `account,amount`, and a row for each (account, euros)."""
    raise NotImplementedError
