from types import SimpleNamespace

from hyperagents.search.pooled.final_selection import FinalSelection


def test_a_mix_under_which_no_domain_fell_is_not_held_back_by_the_fear_that_one_would():
    both, one = frozenset("ab"), frozenset("a")
    view = SimpleNamespace(gain={both: 0.24, one: 0.13}.get, net_gain={both: 0.05, one: 0.12}.get)
    mixer = SimpleNamespace(view=view, price_of=lambda name: 0.001, pool=SimpleNamespace(perfect=None))
    tried = {
        mix: SimpleNamespace(stage="scored", standing=True, fitness=fitness)
        for mix, fitness in ((one, 0.42), (both, 0.56))
    }
    selection = FinalSelection(mixer, tried, minimal=True, is_full=True, falls=lambda entry: False)
    assert selection.ranked() == [both, one]
