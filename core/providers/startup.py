"""Gets the model ready before Sayso starts, while the terminal is still free for a question and a progress bar."""

import logging
import sys
from dataclasses import replace

from ...config.load import Config, ConfigError
from ..contracts.models import ModelError
from .embedded.weights import DEMONSTRATION_NOTICE, obtain, runnable
from .presets import DEMONSTRATION
from .registry import Models

log = logging.getLogger(__name__)


async def prepare_model(config: Config) -> Config:
    """`config`, naming the model that will really answer.

    Raises `ConfigError` for a model that the config names but that can't be used. With no model at all, Sayso still
    starts: its commands work, and each turn says what is missing.
    """
    models = Models(config)
    if fault := models.fault():
        raise ConfigError(fault)
    for name in models.offered()[1:]:
        if fault := models.fault(name):
            log.warning("The model %s can't be used. %s", name, fault)
    if (choice := models.choice()).provider != "embedded":
        return config

    try:
        runnable()
        try:
            await obtain(choice, config, _consent)
        except ModelError as error:
            if config.settings.model.name:
                raise
            _tell(f"{error} Going on with a small model (270 MB).")
            choice = choice.model_copy(update={"name": DEMONSTRATION})
            await obtain(choice, config, _consent)
    except ModelError as error:
        if config.settings.model.name:
            raise ConfigError(str(error)) from None
        _tell(str(error))
    else:
        if choice.name == DEMONSTRATION:
            _tell(DEMONSTRATION_NOTICE)
    return replace(config, settings=config.settings.model_copy(update={"model": choice}))


def _consent(question: str) -> bool:
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return True
    print(f"{question} [Y/n] ", end="", file=sys.stderr, flush=True)
    # Unbuffered, since a thread that holds the lock of `sys.stdin` would crash the interpreter's exit on Ctrl-C.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as terminal:
        answer = terminal.readline()
    return bool(answer) and answer.strip().lower() in (b"", b"y", b"yes")


def _tell(sentence: str) -> None:
    print(sentence, file=sys.stderr, flush=True)
