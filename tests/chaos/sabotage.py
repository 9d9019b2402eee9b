"""Ways to break a guarantee on purpose, inside the daemon, to show that the checker notices."""

from dataclasses import replace


def _forget_turns():
    """A turn that a kill cut off is dropped in silence."""
    from sayso.core.loop import advance

    advance.MAX_RESUMES, end = 0, advance.end
    advance.end = lambda run, ending, _: end(run, ending, "")


def _rerun_tools():
    """A command that a kill cut off is started again."""
    from sayso.core.loop import calls

    started = calls.Started
    calls.Started = lambda call_id, **options: replace(started(call_id, **options), repeatable=True)


def _trust_anyone():
    """Whoever presses a button counts as an owner."""
    from sayso.core.policy.cards import Cards

    decide = Cards.decide

    async def as_owner(self, card_id, person, *arguments):
        return await decide(self, card_id, replace(person, id="telegram:1001", role="owner"), *arguments)

    Cards.decide = as_owner


def _resend_blindly():
    """A send that was cut off is made again without a look at the chat."""
    from sayso.gateway.outbound.sender import Sender

    async def never(*_):
        return None

    Sender._already_sent = never


def _forget_journals():
    """A draft that a kill left half applied stays so, and its call is said to have succeeded."""
    from sayso.core.drafts.applying.journal import Applier

    def skip_the_rest(self):
        if unfinished := self.unfinished():
            self._finish(unfinished[1])

    Applier._resume = skip_the_rest


def _keep_applied_work():
    """A draft keeps what has been applied, and so brings it again."""
    from sayso.core.drafts.draft import Draft

    Draft.bring_up_to_date = lambda self, copy: copy.ledger.open_work and self.note(copy)


def _skip_swaps():
    """An approved draft is said to be applied, and its files go nowhere."""
    from sayso.core.drafts.applying.swaps import Swaps

    Swaps.forward = lambda self: None


SABOTAGE = {
    "unanswered": _forget_turns,
    "ran twice": _rerun_tools,
    "unapproved": _trust_anyone,
    "doubled": _resend_blindly,
    "half applied": _forget_journals,
    "applied twice": _keep_applied_work,
    "draft lost": _skip_swaps,
}
"""By the rule that each one breaks."""
