"""What users' code and programs drive an agent with. `public.py` lists what `sayso` exports."""
