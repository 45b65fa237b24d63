"""`soul review --web`: the review inbox, and the soul behind it, in a browser."""
