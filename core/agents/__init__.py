"""What an agent is: its definition, its folders, and what starts it when nobody has written."""
