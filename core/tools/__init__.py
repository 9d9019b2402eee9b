"""How a tool is declared, and the file, shell and process tools. Other tools live with their subjects."""
