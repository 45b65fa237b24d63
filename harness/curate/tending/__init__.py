"""Looking at a soul as a whole, and proposing what would keep it short and true."""
