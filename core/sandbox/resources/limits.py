"""How much one sandboxed command may use, and what the model is told when it uses more."""

from dataclasses import dataclass

MEGABYTE = 2**20
_THREADS_PER_PROCESS = 8


@dataclass(frozen=True, slots=True)
class CommandLimits:
    """The memory and the processes that one sandboxed command may use.

    Each limit covers a command together with all that it starts.
    """

    megabytes: int
    """The limit on memory. Scratch space has a limit of its own, of the same size."""
    processes: int

    @property
    def bytes(self) -> int:
        return self.megabytes * MEGABYTE

    @property
    def threads(self) -> int:
        """Threads are counted apart from processes, because ordinary programs start hundreds."""
        return self.processes * _THREADS_PER_PROCESS

    @property
    def of_memory(self) -> str:
        return f"the limit of {self.megabytes:,} MB of memory. {_raised_by('max_megabytes')}"

    @property
    def of_scratch(self) -> str:
        return f"the limit of {self.megabytes:,} MB of scratch space ($TMPDIR, HOME). {_raised_by('max_megabytes')}"

    @property
    def of_lasting_scratch(self) -> str:
        limit = f"the limit of {self.megabytes:,} MB in /tmp, which lasts for this session. Remove files there"
        return f"{limit}. {_raised_by('max_megabytes')}"

    @property
    def of_processes(self) -> str:
        return f"the limit of {self.processes:,} processes. {_raised_by('max_processes')}"

    @property
    def of_threads(self) -> str:
        return f"the limit of {self.threads:,} threads. {_raised_by('max_processes')}"


def _raised_by(setting: str) -> str:
    return f"An owner can raise sandbox.{setting} in the config"
