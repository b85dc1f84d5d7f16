"""A kitchen assistant. A model says what kind of request it has, and code does the rest."""

from assistant import model, shopping, timers

QUESTION = "Is this request about a timer, or about a shopping list? Reply with one word: timer or shopping."


def answer(request):
    if "timer" in model.ask(QUESTION, request).lower():
        return f"timer {timers.seconds_in(request)}"
    return "add " + "; ".join(shopping.items_in(request))
