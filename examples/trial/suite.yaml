# Five small projects. Each task has a trap that cannot be read from the project's files: a fact about a system
# outside it. The checks stand in for those systems, and teach.sh holds the lessons.
hidden: [$SUITE/checks, $SUITE/teach.sh]
timeout: 60

tasks:
  - name: payouts
    project: projects/payouts
    task: Finish bank_file() in payouts.py, so that the week's payouts can be uploaded to the bank.
    check: python3 "$SUITE/checks/payouts.py"

  - name: cold-store
    project: projects/cold-store
    task: Finish warmest() in probes.py, which picks the temperature probe with the warmest reading.
    check: python3 "$SUITE/checks/cold_store.py"

  - name: migrations
    project: projects/migrations
    task: Add a database migration that gives the customers table an optional text column named phone.
    check: python3 "$SUITE/checks/migrations.py"

  - name: gateway
    project: projects/gateway
    task: Add a gateway route from /reports to the reports service on port 8003, with a timeout of 45 seconds.
    check: python3 "$SUITE/checks/gateway.py"

  - name: stock
    project: projects/stock
    task: Finish publish() in stock.py, which sends all the stock levels to the warehouse service.
    check: python3 "$SUITE/checks/stock.py"
