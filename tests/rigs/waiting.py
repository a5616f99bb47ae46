import time


def until(condition, timeout_s=60):
    """Return the condition's value as soon as it is true."""
    deadline_s = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, "the condition never held"
        time.sleep(0.005)
    return value
