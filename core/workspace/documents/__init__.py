"""Reads PDF, Word, Excel and PowerPoint files and their like, for the file tools and `web_fetch`."""
