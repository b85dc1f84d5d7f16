import re


def seconds_in(request):
    """The length of the timer, in seconds."""
    found = re.search(r"(\d+) minutes?", request)
    return int(found[1]) * 60 if found else 0
