"""The networks and losses, as plain torch modules."""
