"""Reading a target's own log of the calls that reached it."""

from bisect import bisect_left


def most_in_any_window(times, seconds: float) -> int:
    """Return the most of these times that fall in one stretch of this length."""
    times = sorted(times)
    counts = (bisect_left(times, time + seconds) - index for index, time in enumerate(times))
    return max(counts, default=0)
