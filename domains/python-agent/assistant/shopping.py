def items_in(request):
    """The things to buy, which follow the colon."""
    things = request.split(":")[-1]
    return [thing.strip() for thing in things.split(",")]
