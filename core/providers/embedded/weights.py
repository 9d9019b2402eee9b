"""Finds an embedded model's file, or downloads it once it is known to fit."""

import asyncio
import contextlib
import importlib.util
import re
import shutil
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

import psutil

from ....config.load import Config
from ....config.model import ModelChoice
from ....config.network import network_error_in
from ...contracts.models import ModelError
from ...text.markup import clip
from ..facts import context_window
from ..hub import route_hub
from ..presets import DEMONSTRATION

DEMONSTRATION_NOTICE = (
    "This is SmolLM2-135M-Instruct, a demonstration model: it shows that Sayso works, but it is too small to be "
    "of help. For a real one, put a provider's key in .env or set [model] in config.toml."
)
_NAME = re.compile(r"(?P<repository>\w[\w.-]*/[\w.-]+)(?:/(?P<file>.+\.gguf)|:(?P<quantization>\w+))?")
_PREFERRED = ("Q4_K_M", "Q4_0", "Q5_K_M", "Q8_0", "")
_GB = 1e9

Consent = Callable[[str], bool]
"""Asked before a large download."""


def runnable() -> None:
    if not all(map(importlib.util.find_spec, ("xllamacpp", "huggingface_hub", "gguf"))):
        raise ModelError(
            "No model is ready: set a provider's key, such as OPENAI_API_KEY, or install Sayso with its `local` extra."
        )


async def obtain(choice: ModelChoice, config: Config, consent: Consent | None = None) -> Path:
    """The GGUF file for `choice`. Raises `ModelError`. With no `consent`, nothing is asked and no progress shown."""
    runnable()
    done = Future[Path]()
    done.set_running_or_notify_cancel()

    def work() -> None:
        try:
            done.set_result(_obtain(choice, config, consent))
        except Exception as error:  # Raised where it is awaited.
            done.set_exception(error)

    # An executor's thread would keep Ctrl-C waiting for the end of the download.
    threading.Thread(target=work, daemon=True).start()
    return await asyncio.wrap_future(done)


def _obtain(choice: ModelChoice, config: Config, consent: Consent | None) -> Path:
    local, name = config.home / Path(choice.name).expanduser(), _NAME.fullmatch(choice.name)
    if local.is_file():
        return local
    if not name or name["repository"].endswith(".gguf"):
        raise ModelError(f"There is no file {local}, and {choice.name} is not a repository's name, like owner/model.")

    from huggingface_hub.errors import HTTPError  # type: ignore[attr-defined]

    route_hub(config.network)
    try:
        if choice.name == DEMONSTRATION:
            return _demonstration(consent is not None)
        return _from_hub(choice, name, config.env.get("HF_TOKEN"), consent)
    # The hub's client passes on the errors of its HTTP library and, as RuntimeError, of its download engine.
    except (OSError, ValueError, RuntimeError, HTTPError) as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"Hugging Face answered {status}" if status else clip(str(error), 160).rstrip(".")
        raise ModelError(f"Can't download {choice.name}: {network_error_in(error) or cause}.", "unavailable") from error


def _from_hub(choice: ModelChoice, name: re.Match[str], token: str | None, consent: Consent | None) -> Path:
    import huggingface_hub as hub
    from huggingface_hub.constants import HF_HUB_CACHE

    repository = name["repository"]
    cache = Path(HF_HUB_CACHE)
    snapshots = (cache / f"models--{repository.replace('/', '--')}" / "snapshots").glob("*")
    cached = {str(path.relative_to(root)): path for root in snapshots for path in root.rglob("*.gguf") if path.exists()}
    if file := _pick(list(cached), name):  # So that Sayso starts with no network.
        _check_memory(choice, cached[file].stat().st_size)
        return cached[file]
    listed = hub.model_info(repository, files_metadata=True, token=token, timeout=30).siblings or ()
    sizes = {entry.rfilename: entry.size or 0 for entry in listed}
    if not (file := _pick(list(sizes), name)):
        raise ModelError(f"{repository} has no such GGUF file; name a repository that has one, often ending in -GGUF.")
    _check_memory(choice, sizes[file])
    _check_disk(choice.name, cache, sizes[file])
    if consent and not consent(f"Download {repository} ({sizes[file] / _GB:.1f} GB) to run on this machine?"):
        raise ModelError(f"{repository} was not downloaded.")
    return _download(repository, file, token, consent is not None)


def _pick(files: list[str], name: re.Match[str]) -> str | None:
    if name["file"]:
        return name["file"] if name["file"] in files else None
    whole = sorted(f for f in files if f.endswith(".gguf") and not re.search(r"mmproj|-\d+-of-\d+", f))
    wanted = (name["quantization"],) if name["quantization"] else _PREFERRED
    return next((file for kind in wanted for file in whole if kind.lower() in file.lower()), None)


def _demonstration(progress: bool) -> Path:
    """Its makers publish no GGUF file of this size, so one is made from their weights."""
    import huggingface_hub as hub

    target = hub.cached_assets_path("sayso", "demonstration") / "SmolLM2-135M-Instruct-Q8_0.gguf"
    if not target.exists():
        from .convert import convert

        hub.model_info(DEMONSTRATION, timeout=30)  # With no network this fails at once; a download retries for minutes.
        _check_disk(DEMONSTRATION, target.parent, 450_000_000)
        names = ("config.json", "tokenizer.json", "model.safetensors")
        config, tokenizer, tensors = (_download(DEMONSTRATION, name, None, progress) for name in names)
        convert(config, tokenizer, tensors, target)
    return target


def _download(repository: str, file: str, token: str | None, progress: bool) -> Path:
    import huggingface_hub as hub
    from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

    if not progress:
        disable_progress_bars()
    return Path(hub.hf_hub_download(repository, file, token=token))


def _check_memory(choice: ModelChoice, size: int) -> None:
    free = psutil.virtual_memory().available
    with contextlib.suppress(OSError, ValueError):  # A container's limit, which psutil doesn't see.
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    # A token's keys and values take about 150 kB in a 2.5 GB model, and little more in larger ones.
    needed = size + min(size / 16_000, 200_000) * context_window(choice) + 0.5 * _GB
    if needed > free:
        raise ModelError(f"{choice.name} needs about {needed / _GB:.1f} GB of memory, and {free / _GB:.1f} GB is free.")


def _check_disk(name: str, folder: Path, size: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if (free := shutil.disk_usage(folder).free) < (needed := size + 0.2 * _GB):
        raise ModelError(f"{name} needs {needed / _GB:.1f} GB of disk in {folder}, and {free / _GB:.1f} GB is free.")
