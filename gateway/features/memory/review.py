"""Turns the background review on."""

from ....core.memory.review import Review
from ...daemon.app import App


def install(app: App) -> None:
    if app.settings.review.enabled:
        review = Review(app.settings.review.turns, app.settings.model.cheap, app.models)
        app.engine.observers.append(review.count)
        app.engine.alarms["review"] = review.begin
