"""The `browser` tool: Chromium in the sandbox, the hosts that its pages may reach, and the logins that it keeps."""
