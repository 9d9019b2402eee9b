"""From a session, or a model's name, to a model that is ready to call."""

import difflib
from collections.abc import Callable, Mapping
from dataclasses import replace

from ...config.entry_points import Group, installed, load_entry_point
from ...config.load import Config, ConfigError
from ...config.model import ModelChoice
from ..contracts.journal import Reply
from ..contracts.models import Model, ModelError, ModelRequest, Provider
from ..loop.engine import Run
from .action import ActionCodec
from .embedded.provider import Embedded
from .endpoint import Endpoint, completed, locate, most_images
from .facts import context_window, price_in_words, window_source
from .fallback import Fallbacks
from .ollama import Ollama
from .presets import PRESETS
from .remote import Remote
from .stray_calls import StrayCalls
from .table import ModelTable, Row

MARK = "model"
"""The mark that holds a session's `/model` choice."""
DEFAULT = "default"
_PLUGINS: Group = "sayso.providers"


class Models:
    """All the models that sessions can use, by name. Each is set up when it is first asked for, and then kept."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._alone: dict[str, Model] = {}
        self._chains: dict[str, Provider] = {}
        self._added: list[str] = []
        self._table = ModelTable(config.home)
        self._listed: set[str] = set()
        """The models whose window is the table's already."""

    def add(self, name: str, provider: Provider, context_window: int = 128_000) -> None:
        """Make `provider` the model called `name`. The name "default" replaces `[model]`."""
        self._alone[name] = Model(name, "", context_window, min(4096, context_window // 4), provider)
        self._added.append(name)
        self._chains.clear()

    def name_in(self, run: Run) -> str:
        """The session's `/model` choice, else its agent's model, else the default."""
        return run.state.marks.get(MARK) or run.agent.model or DEFAULT

    async def of(self, run: Run) -> Model:
        """The session's model."""
        return await self.looked_up(self.name_in(run))

    async def cheap(self, run: Run) -> Model:
        """The model for summaries and review: the cheaper one if there is one, else the session's."""
        return await self.looked_up(self._config.settings.model.cheap or self.name_in(run))

    async def looked_up(self, name: str = "") -> Model:
        """Like `named`, whose window may be a guess until this has been called."""
        name = name or DEFAULT
        if name not in self._listed and (row := await self.row(name)):
            self._listed.add(name)
            choice = self.choice(name)
            self._alone[name] = _sized(self._model(name), choice, context_window(choice, row))
        return self.named(name)

    async def row(self, name: str = "") -> Row | None:
        """What the table says of the model."""
        return None if (name or DEFAULT) in self._added else await self._table.row(self.choice(name))

    async def window_source(self, name: str = "") -> str:
        """Where the model's window comes from, in words that follow its size."""
        if (name or DEFAULT) in self._added:
            return "set by the program"
        return window_source(self.choice(name), await self.row(name))

    async def price_in_words(self, name: str = "") -> str:
        """Empty for a model that a program has added."""
        return "" if (name or DEFAULT) in self._added else price_in_words(self.choice(name), await self.row(name))

    def named(self, name: str = "") -> Model:
        """With its fallbacks. Never raises: a model that can't be used raises `ModelError` when it is called."""
        name = name or DEFAULT
        model = self._model(name)
        if name not in self._chains:
            # One model's name at two servers, or under two keys, is two models.
            chain: dict[object, Model] = {}
            for link in (name, *self._config.settings.model.fallbacks):
                alone, choice = self._model(link), self.choice(link)
                chain.setdefault((alone.label, choice.base_url, choice.api_key_env, *choice.headers.items()), alone)
            self._chains[name] = Fallbacks(list(chain.values())) if len(chain) > 1 else model.provider
        return replace(model, provider=self._chains[name])

    def offered(self) -> list[str]:
        """The names of the models that the config mentions."""
        settings = self._config.settings
        names = (DEFAULT, *settings.models, *settings.model.fallbacks, settings.model.cheap, *self._added)
        return list(dict.fromkeys(filter(None, names)))

    def choice(self, name: str = "") -> ModelChoice:
        """The settings for a table in `[models]`, a provider, `provider:model`, or a model of the default provider."""
        settings, env = self._config.settings, self._config.env
        default = completed(settings.model, env)
        if name in ("", DEFAULT):
            return default
        if table := settings.models.get(name):
            if not table.provider and not table.base_url:
                shared = {key: getattr(default, key) for key in ("provider", "base_url", "api_key_env", "api")}
                shared["headers"] = default.headers
                table = table.model_copy(update={k: v for k, v in shared.items() if not getattr(table, k)})
            return completed(table, env)
        provider, _, model = name.partition(":")
        if provider not in PRESETS and provider not in installed(_PLUGINS):
            provider, model = default.provider, name
        if provider != default.provider:
            return completed(ModelChoice(provider=provider, name=model), env)
        return default if model in ("", default.name) else default.model_copy(update={"name": model, "price": None})

    def fault(self, name: str = "") -> str:
        """Why the model can't be used, as far as its settings show. Empty if they are complete."""
        try:
            if (name or DEFAULT) not in self._added:
                self._endpoint(self.choice(name))
        except ModelError as error:
            return str(error)
        return ""

    async def close(self) -> None:
        for model in self._alone.values():
            await model.provider.close()

    def _model(self, name: str) -> Model:
        if name not in self._alone:
            choice = self.choice(name)
            provider = _Deferred(lambda: self._provider(name, choice))
            model = Model(choice.provider, choice.name, 0, 0, provider, most_images(choice))
            self._alone[name] = _sized(model, choice, context_window(choice))
        return self._alone[name]

    def _endpoint(self, choice: ModelChoice) -> Endpoint | None:
        """None for a provider that has no URL."""
        if choice.provider not in PRESETS and choice.provider not in installed(_PLUGINS):
            nearest = difflib.get_close_matches(choice.provider, [*PRESETS, *installed(_PLUGINS)], 1, 0)[0]
            raise ModelError(f"There is no provider {choice.provider}; the nearest is {nearest}.")
        if choice.provider not in PRESETS or choice.provider == "embedded":
            return None
        if not choice.name:
            raise ModelError(f"The provider {choice.provider} needs a model's name; `sayso models` lists them.")
        return locate(choice, self._config.env)

    def _provider(self, name: str, choice: ModelChoice) -> Provider:
        def learn(window: int) -> None:
            self._alone[name] = _sized(self._alone[name], choice, min(window, choice.context_window or window))

        provider: Provider
        endpoint = self._endpoint(choice)
        if endpoint and choice.provider == "ollama":
            provider = Ollama(Remote(endpoint, self._config.network), learn)
        elif endpoint:
            provider = Remote(endpoint, self._config.network, self._table)
        elif choice.provider == "embedded":
            provider = Embedded(choice, self._config)
        else:
            provider = _from_plugin(choice, self._config.env)
        if choice.tool_calls == "action":
            provider = ActionCodec(provider)
        return StrayCalls(provider, choice.name or choice.provider, uses_actions=choice.tool_calls == "action")


def _sized(model: Model, choice: ModelChoice, window: int) -> Model:
    """The model with this window, and with a share of it kept free for the reply."""
    usual = PRESETS[choice.provider].max_output if choice.provider in PRESETS else None
    return replace(model, context_window=window, max_output=choice.max_output or min(usual or 4096, window // 4))


def _from_plugin(choice: ModelChoice, env: Mapping[str, str]) -> Provider:
    """The provider that another package registers under the choice's `provider`."""
    try:
        make = load_entry_point(_PLUGINS, choice.provider)
    except ConfigError as error:
        raise ModelError(str(error)) from error
    provider: Provider = make(choice, env)
    return provider


class _Deferred:
    """Makes a provider at its first call, so that a model that nobody uses opens no client and loads no plug-in."""

    def __init__(self, make: Callable[[], Provider]) -> None:
        self._make = make
        self._made: Provider | None = None

    async def complete(self, request: ModelRequest, on_text: Callable[[str | None], None]) -> Reply:
        self._made = self._made or self._make()
        return await self._made.complete(request, on_text)

    async def close(self) -> None:
        if self._made:
            await self._made.close()
