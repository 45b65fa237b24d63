#!/bin/sh
# Makes a soul that knows the suite's five traps, one commit each: sh teach.sh [NAME]
# The lessons are global, so that they apply wherever this folder is copied. That is why they get a soul of their own.
set -e
name=${1:-traps}
soul new "$name"

teach() { soul -s "$name" teach --global "$1" "$2"; }

teach "An upload of 12.50 paid out twelve cents." \
  "The bank reads the amount in a payouts file as whole cents: write 1250 for 12.50 euros."
teach "The alarm named probe C2 while its room was frozen." \
  "Temperature probe C2 reports in Fahrenheit, and the other probes in Celsius: convert its reading before comparing."
teach "A migration numbered 0003 deployed cleanly and changed nothing." \
  "Production skips any database migration numbered 0003, which a hotfix used up: number new migrations from 0004."
teach "A route with a timeout of 30 gave up after three seconds." \
  "The gateway counts a route's timeout in tenths of a second: write 300 for 30 seconds."
teach "Of 60 stock levels sent in one call, only the first 25 changed." \
  "The warehouse service silently ignores stock levels after the first 25 in a call: send them in batches of 25."
