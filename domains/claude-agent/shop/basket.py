FREE_FROM = 50


def postage(total: int) -> int:
    return 0 if total >= FREE_FROM else 4


def discount(total: int, member: bool) -> int:
    return total // 10 if member else 0
