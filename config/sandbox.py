"""Settings for the sandbox, for drafts and for undo."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from .approvals import ONE_OR_MANY
from .fields import Duration, HomePath, Section
from .hosts import HostText

_Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class SandboxSettings(Section):
    """What commands can see and use."""

    backend: Literal["auto", "bubblewrap", "landlock", "seatbelt", "none"] = Field(
        default="auto",
        description="`auto` takes bubblewrap, else Landlock. `seatbelt` is for macOS. With none, every command asks.",
    )
    read_only: tuple[HomePath, ...] = Field(default=(), description="More paths that commands can read.")
    writable: tuple[HomePath, ...] = Field(
        default=(),
        description="More paths that commands can change. No draft or `/undo` covers them, so a command asks first.",
    )
    logs: tuple[HomePath, ...] = Field(
        default=(), description="Folders of logs that a command with `host_view` can read, besides `/var/log`."
    )
    env: tuple[_Variable, ...] = Field(
        default=(), description="Environment variables that every command gets, such as `JAVA_HOME`."
    )
    hosts: tuple[HostText, ...] = Field(
        default=(), description="Hosts that commands reach with no card, such as `packages.example.org`."
    )
    secrets: tuple[_Variable, ...] = Field(
        default=(), description="Variables from `.env` or the environment that an approved command may borrow."
    )
    secret_hosts: dict[_Variable, Annotated[tuple[HostText, ...], ONE_OR_MANY, Field(min_length=1)]] = Field(
        default={},
        description="The hosts of each secret. A command borrows a placeholder, and only they get the real value.",
    )
    max_megabytes: int = Field(
        default=2048,
        ge=32,
        le=2**30,
        description="The memory of a sandboxed command and all that it starts. It gets as much again of scratch space.",
    )
    max_processes: int = Field(
        default=512, ge=4, description="The processes of a sandboxed command. It may have eight times as many threads."
    )

    @property
    def lendable(self) -> tuple[str, ...]:
        """The secrets that a command may ask for. To bind one to hosts is to list it."""
        return tuple(dict.fromkeys((*self.secrets, *self.secret_hosts)))

    @property
    def needing_hosts(self) -> list[str]:
        """The keys that are set, and that work only where a command can be limited to hosts."""
        values = {"sandbox.hosts": self.hosts, "sandbox.secret_hosts": self.secret_hosts}
        return [key for key, value in values.items() if value]

    @model_validator(mode="after")
    def _bound_secrets_stay_outside(self) -> Self:
        for name in self.env:
            if name in self.secret_hosts:
                raise ValueError(f"{name} is in secret_hosts, so env must not give its real value to every command")
        return self


class UndoSettings(Section):
    """What `/undo` keeps."""

    max_megabytes: int = Field(
        default=200, ge=0, description="Commands in a larger workspace, and edits to a larger file, can't be undone."
    )
    max_files: int = Field(default=20_000, ge=0, description="Commands in a workspace with more can't be undone.")
    turns: int = Field(default=20, ge=1, description="How many turns' changes are kept for each workspace.")
    keep: Duration = Field(default=7 * 86400, description="How long a turn's changes are kept.")


class DraftSettings(Section):
    """How large a draft may grow. It is measured between steps, with its `/tmp`."""

    max_megabytes: int = Field(default=10_000, ge=1, description="How much a draft may add to the workspace's size.")
    max_files: int = Field(default=300_000, ge=1, description="How many files and folders a draft may add.")
