"""What starts the line of a message from which on the words are not its sender's own."""

FORWARDED = "[Forwarded"
FROM_AN_APP = "[From the app"
