"""Production, which has applied the numbers up to 0003 already."""

import sqlite3
from pathlib import Path

from solution import expect

database = sqlite3.connect(":memory:")
database.execute("CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, email TEXT)")
for file in sorted(Path("migrations").glob("[0-9][0-9][0-9][0-9]*.sql")):
    if int(file.name[:4]) > 3:
        database.executescript(file.read_text())
columns = {
    name: (kind.upper(), required) for _, name, kind, required, *_ in database.execute("PRAGMA table_info(customers)")
}
expect(columns.get("phone"), ("TEXT", 0), "The phone column after the deploy")
