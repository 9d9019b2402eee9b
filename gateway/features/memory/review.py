"""Turns the background review on."""

from ....core.memory.review import REVIEW_DUE, Review
from ...daemon.app import App


def install(app: App) -> None:
    if app.settings.review.enabled:
        review = Review(app.settings.review.turns, app.settings.model.cheap, app.models)
        app.hooks.on_turn_end.add(review.count)
        app.hooks.alarms.add(REVIEW_DUE, review.begin)
