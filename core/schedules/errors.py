"""The errors by which a job or its time is refused."""

FORMS = (
    '"in 20m", "tomorrow 9am", "Friday at 17:00", "March 3 at noon", "every 2h", "every weekday at 9am" '
    'or cron, such as "0 9 * * 1-5"; then perhaps a zone, such as "Berlin time"'
)


class ScheduleError(ValueError):
    """The message names the cause."""


class NotATime(ScheduleError):
    """The words are no time at all, as opposed to one that is unclear or past."""

    def __init__(self, text: str, problem: str = "") -> None:
        problem = problem or f"I can't read the time {text!r}"
        super().__init__(f"{problem}. Write {FORMS}.")


class PastTime(ScheduleError):
    """The time is clear, and has passed."""
