import json
from pathlib import Path

import pytest
from triage.bot import route

CASES = [json.loads(line) for line in Path(__file__).with_name("tickets.jsonl").read_text().splitlines()]


@pytest.mark.parametrize(("ticket", "expected"), [(case["ticket"], case["team"]) for case in CASES])
def test_routes_to_the_team(ticket, expected):
    assert route(ticket) == expected
