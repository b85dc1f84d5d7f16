import json
import os


def is_low(count: int) -> bool:
    if count < 5:
        return True
    else:
        return False


def to_order(counts: dict[str, int]) -> list[str]:
    return [name for name in counts.keys() if is_low(counts[name])]
