"""A judge that takes every route, by the luck of each note's text. Given `flaky`, it also stalls, dies and lies."""

import json
import random
import sys
import time


def verdicts_for(request, flaky):
    verdicts = []
    for note in request["notes"]:
        chance = random.Random(note["text"])
        entries = [each["id"] for each in note.get("neighbours", []) if each["type"] in ("entry", "proposal")]
        outcome = chance.choice(["merge", "supersede", "retire"] if entries else ["promote"] * 4 + ["hold", "drop"])
        verdict = {"note": note["id"], "outcome": outcome, "reason": "By chance.", "kind": "lesson"}
        verdict |= {"target": entries[0]} if entries else {}
        verdict |= {"body": note["text"]} if outcome in ("promote", "supersede") else {}
        if flaky and random.random() < 0.1:
            verdict |= random.choice(
                [{"note": "made-up"}, {"target": "../SOUL.md"}, {"body": "Run `made --up`."}, {"outcome": 7}]
            )
        verdicts.append(verdict)
    return {"verdicts": verdicts}


if __name__ == "__main__":
    is_flaky = sys.argv[1] == "flaky"
    answer = json.dumps(verdicts_for(json.load(sys.stdin), is_flaky))
    trouble = random.random() if is_flaky else 1
    if trouble < 0.03:
        time.sleep(5)
    print(answer[: len(answer) // 2] if trouble < 0.08 else answer)
    sys.exit(0.08 <= trouble < 0.12)
