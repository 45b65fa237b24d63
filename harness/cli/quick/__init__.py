"""Commands answered before click loads, because their start-up time is a target."""
