"""Text that must stay text: quoting it in Markdown, and cutting it with a mark."""
