"""What the bot may do in a channel, as far as the gateway has told it."""

import discord


def may(channel: discord.abc.GuildChannel | discord.Thread, needed: discord.Permissions) -> bool:
    """Where the gateway has not told the bot its roles, the only way to know is to try."""
    guild = channel.guild
    return not (guild.me and guild.default_role) or channel.permissions_for(guild.me).is_superset(needed)


def takes_threads(channel: object) -> bool:
    """Whether the bot can both start a thread here and write in it. Discord would let it do only the first."""
    needed = discord.Permissions(create_public_threads=True, send_messages_in_threads=True)
    return isinstance(channel, discord.TextChannel) and may(channel, needed)


def lacking_to_answer(interaction: discord.Interaction) -> list[str]:
    """The permissions without which the bot can't post where this was used, by the names in Discord's settings.

    Discord offers a bot's commands even in channels that the bot can't see. A DM needs no permission, and lists none.
    """
    has, channel = interaction.app_permissions, interaction.channel
    if not interaction.guild_id or has.administrator:
        return []
    needed = {"View Channel": has.view_channel}
    if isinstance(channel, discord.Thread):
        needed["Send Messages in Threads"] = has.send_messages_in_threads
        if channel.locked:
            needed["Manage Threads (this thread is locked)"] = has.manage_threads
    else:
        needed["Send Messages"] = has.send_messages
    return [name for name, granted in needed.items() if not granted]
