from stock import is_low, to_order


def test_four_is_low_and_five_is_not():
    assert is_low(4) and not is_low(5)


def test_only_low_items_are_ordered():
    assert to_order({"nails": 2, "glue": 9}) == ["nails"]
