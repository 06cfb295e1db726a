import asyncio
import itertools
import json
import statistics
from collections import Counter

import pytest

from evalkit.judges import Function
from evalkit.judges.gateway import Gateway
from evalkit.judges.questions import Answer, Choose
from evalkit.judges.voting import Ballot
from tests.judges.ratings import error, rate, scores
from tests.servers import Status

OPTIONS = {"rating": ("1", "2", "3", "4"), "pairwise": ("first", "second", "tie"), "claims": ("bad", "poor", "good")}


def outcome_of_all(kind, votes):
    if kind == "rating":
        return statistics.median_low(votes)
    leaders = statistics.multimode(votes)
    return "tie" if kind == "pairwise" and len(leaders) > 1 else min(leaders, key=OPTIONS[kind].index)


def draw(ballot, votes):
    drawn = []
    while more := ballot.wanted(drawn):
        drawn += [Answer(vote, f"for {vote}") for vote in votes[len(drawn) : len(drawn) + more]]
    return drawn


@pytest.mark.parametrize("size", range(1, 7))
@pytest.mark.parametrize("kind", OPTIONS)
def test_drawing_stops_at_the_first_vote_that_settles_the_outcome(kind, size):
    ballot, reachable = Ballot(kind, OPTIONS[kind], size, True), {}
    sequences = list(itertools.product(OPTIONS[kind], repeat=size))
    for votes, length in itertools.product(sequences, range(size + 1)):
        reachable.setdefault(votes[:length], set()).add(outcome_of_all(kind, votes))
    for votes in sequences:
        drawn = draw(ballot, votes)
        decision = ballot.decide(drawn)
        assert decision.option == outcome_of_all(kind, votes)
        assert len(drawn) == next(n for n in range(1, size + 1) if len(reachable[votes[:n]]) == 1)
        assert decision.votes == (votes[: len(drawn)].count(decision.option), len(drawn))
        assert decision.explanation == f"for {decision.option}" or decision.votes[0] == 0


@pytest.mark.parametrize("size", range(1, 6))
def test_stopping_early_never_changes_a_median_on_a_scale_that_is_best_in_the_middle(size):
    early = Ballot("rating", ("-2", "2", "-1", "1", "0"), size, True)
    full = early._replace(early_stop=False)
    for votes in itertools.product(early.options, repeat=size):
        assert early.decide(draw(early, votes)).option == full.decide(draw(full, votes)).option


def test_the_median_follows_the_scale_when_the_best_score_is_in_the_middle():
    ballot = Ballot("rating", ("-2", "2", "-1", "1", "0"), 3, False)
    assert ballot.decide(draw(ballot, ("-2", "2", "0"))).option == "0"
    even = ballot._replace(size=2)
    assert even.decide(draw(even, ("0", "1"))).option == "1"


@pytest.mark.parametrize(("options", "calls", "votes"), [({}, 3, "3 of 3"), ({"early_stop": False}, 5, "5 of 5")])
def test_a_steady_judge_needs_three_of_five_votes(server, options, calls, votes):
    result = rate(10, votes=5, **options)
    assert len(server.requests) == result.usage.calls == 10 * calls
    assert set(result.table["tone/votes"]) == {votes}
    assert len({request.body["seed"] for request in server.requests}) == 10 * calls
    assert all(request.body["temperature"] > 0 for request in server.requests)


def test_votes_count_by_number_and_not_by_arrival(server):
    server.choose = lambda request, item, options: options[request.body["seed"] % 5]
    steady = rate(20, votes=5, cache=False)
    server.fault = lambda request: asyncio.sleep(request.body["seed"] % 7 / 500)
    assert rate(20, votes=5, cache=False).table.equals(steady.table)
    assert len(set(steady.table["tone/votes"])) > 1


def test_a_failed_vote_fails_the_row_and_the_other_votes_are_kept(server):
    server.fault = lambda request: Status(400, "No.") if request.repeat == 1 else None
    assert "HTTP 400" in error(rate(votes=5))
    again = rate(votes=5)
    assert (scores(again), again.table["tone/votes"][0], again.usage.calls) == ([5], "3 of 3", 1)


def choose(judge, items, **options):
    async def ask():
        async with Gateway(judge, cache=False, **options) as gateway:
            return await gateway.choose(Choose("checklist", "Check.", {"no": "", "yes": ""}, {"response": "Hi"}, items))

    return asyncio.run(ask())


def test_only_undecided_items_are_asked_again(server):
    seen = Counter()

    def waver(request, item, options):
        seen[item] += 1
        return "no" if item == "hard" and seen[item] in (1, 2) else "yes"

    server.choose = waver
    decisions = choose(server.judge(), ("easy", "hard", "easy"))
    assert [decision.votes for decision in decisions] == [(3, 3), (3, 5), (3, 3)]
    assert [request.items for request in server.requests] == [["easy", "hard"]] * 3 + [["hard"]] * 2


def test_many_items_are_split_over_calls_and_keep_their_order(server):
    server.choose = lambda request, item, options: options[int(item) % 2]
    decisions = choose(server.judge(), tuple(map(str, range(90))), votes=1)
    assert [decision.option for decision in decisions] == ["no", "yes"] * 45
    assert sorted(len(request.items) for request in server.requests) == [10, 40, 40]


def test_an_unanswered_item_is_a_failure():
    half = json.dumps({"item_1": {"reason": "", "choice": "yes"}})
    with pytest.raises(Exception, match="left 1 of 2 items unanswered"):
        choose(Function(lambda prompt: half), ("one", "two"))
