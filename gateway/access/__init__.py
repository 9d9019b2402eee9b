"""Who may talk to Sayso: owners and members, admitting a stranger, and pairing the first owner."""
