"""One module for each part of the site. Each function takes a Visit and returns a response."""
