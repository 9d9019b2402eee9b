"""The web console: sign-ins, the stored chat, what its pages show, and the pages themselves in `static/`."""
