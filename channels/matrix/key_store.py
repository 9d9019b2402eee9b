"""The device's encryption keys, on disk and in matrix-nio's Olm machine."""

import asyncio
import contextlib
import fcntl
import hashlib
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import peewee
from nio.crypto import Olm
from nio.store import SqliteStore

from ..protocol import Retry

Result = TypeVar("Result")


def key_file(folder: Path, user: str, device: str) -> Path:
    """Ids may hold any character, so the name is a digest."""
    return folder / f"{hashlib.sha256(f'{user} {device}'.encode()).hexdigest()[:16]}.db"


class KeyStore:
    """Runs each use of the keys as one transaction, in a thread of its own, since it waits for the disk.

    A ratchet never turns back. So a room key that arrives is stored together with the step that opened it, or a kill
    between the two would lose it for good.
    """

    def __init__(self, folder: Path, user: str, device: str) -> None:
        self._file, self._user, self._device = key_file(folder, user, device), user, device
        self._thread = ThreadPoolExecutor(1, "matrix-keys")
        self._held = contextlib.ExitStack()
        self._olm: Olm | None = None
        logging.getLogger("nio").setLevel(logging.CRITICAL)  # It logs each key that comes twice, and what it decrypts.

    async def use(self, work: Callable[[Olm], Result]) -> Result:
        """Raises `Retry` if the keys can't be read or stored."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._in_a_transaction, work)

    def exists(self) -> bool:
        return self._file.exists()

    async def close(self) -> None:
        closed = asyncio.get_running_loop().run_in_executor(self._thread, self._forget)
        self._thread.shutdown(wait=False)
        await closed

    def _in_a_transaction(self, work: Callable[[Olm], Result]) -> Result:
        try:
            olm = self._olm = self._olm or self._load()
            with olm.store.database.atomic():
                return work(olm)
        except (peewee.PeeweeException, OSError) as error:
            self._forget()  # What is in memory may be ahead of the disk.
            raise Retry(f"the encryption keys in {self._file} can't be used: {error}") from error

    def _load(self) -> Olm:
        self._file.parent.mkdir(0o700, parents=True, exist_ok=True)
        for file in (self._file, self._file.with_suffix(".lock")):
            file.touch(0o600)
        lock = self._held.enter_context(self._file.with_suffix(".lock").open("a"))
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OSError("another process has them") from None
        store = SqliteStore(self._user, self._device, str(self._file.parent), database_name=self._file.name)
        self._held.callback(store.database.close)
        return Olm(self._user, self._device, store)

    def _forget(self) -> None:
        self._olm = None
        self._held.close()
