"""A kitchen assistant. Where its words leave the kind of a request in doubt, a model is asked."""

from assistant import model, shopping, timers

QUESTION = "Is this request about a timer, or about a shopping list? Reply with one word: timer or shopping."


def answer(request):
    words = request.lower()
    if not any(word in words for word in ("timer", "shopping", "list")):
        words = model.ask(QUESTION, request).lower()
    if "timer" in words:
        return f"timer {timers.seconds_in(request)}"
    return "add " + "; ".join(shopping.items_in(request))
