"""Where to start, with no tasks and no spend: what is used most, what costs most, and whose descriptions overlap."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import combinations
from pathlib import Path

from hyperagents.authoring.suggestions import SuggestedDomain
from hyperagents.commands.results.checks import Finding, Use
from hyperagents.formats import transcript_use, transcripts
from hyperagents.formats.transcript_use import EVERY_SESSION, Tally
from hyperagents.models.prices import Pricing
from hyperagents.spec.config import ModelChoice, Price

OVERLAP = 0.4  # the cosine similarity of two descriptions, from which they compete for tasks
_USUAL_WORDS = frozenset(
    re.findall(
        r"\w+",
        "about agent also and any are asks can for from has into its mentions need needs not should skill that the "
        "their this use used user uses using wants when whenever with you your",
    )
)


class Audit:
    """Of all a repository's agents, skills, commands and instructions."""

    def __init__(self, root: Path, suggestions: Sequence[SuggestedDomain], prices: Mapping[str, Price]) -> None:
        self._suggestions = suggestions
        self._prices = prices
        self._tallies = transcript_use.tallies(transcripts.folders_for(root), root) if suggestions else {}

    def use_of(self, suggestion: SuggestedDomain) -> Use | None:
        """None where there are no transcripts, or they cannot show it."""
        if not self._tallies or suggestion.what == "hook":
            return None
        role = "agent" if suggestion.what == "agent" else "skill"
        tallies = [
            tally
            for (kind, name), tally in self._tallies.items()
            if (
                kind == role and suggestion.called.matches(name) if suggestion.called else (kind, name) == EVERY_SESSION
            )
        ]
        return Use(
            times=sum(tally.uses for tally in tallies),
            tokens=sum(counts.total() for tally in tallies for counts in tally.tokens.values()),
            usd=round(sum(map(self._usd, tallies)), 4),
        )

    def findings(self, suggestion: SuggestedDomain) -> list[Finding]:
        findings = []
        if rivals := self._rivals[suggestion.name]:
            message = f"Its description is much like that of {', '.join(rivals)}, so either may get the other's tasks."
            findings.append(Finding(check="overlap", message=message))
        use = self.use_of(suggestion)
        if use and not use.times:
            findings.append(Finding(check="unused", message="This project's transcripts show no use of it."))
        return findings

    def _usd(self, tally: Tally) -> float:
        """At API prices. A request of the mean size is priced, since a very large one has a price of its own."""
        usd = 0.0
        for model, requests in tally.requests.items():
            mean = {kind: round(count / requests) for kind, count in tally.tokens[model].items()}
            usd += requests * Pricing(ModelChoice(model=model or None), self._prices).of(mean)
        return usd

    @cached_property
    def _rivals(self) -> dict[str, list[str]]:
        """By name, the others with a like description. Words count for less, the more descriptions have them."""
        words = {
            each.name: {
                word.rstrip("s")
                for word in re.findall(r"\w{3,}", each.description.casefold())
                if word not in _USUAL_WORDS
            }
            for each in self._suggestions
        }
        holders = Counter(word for in_one in words.values() for word in in_one)

        def weight(some: set[str]) -> float:
            return sum(math.log(1 + (len(words) + 10) / holders[word]) ** 2 for word in some)

        rivals = defaultdict(list)
        for one, other in combinations(words, 2):
            shared = weight(words[one] & words[other])
            if shared and shared >= OVERLAP * math.sqrt(weight(words[one]) * weight(words[other])):
                rivals[one].append(other)
                rivals[other].append(one)
        return rivals
