"""Did a lesson help? The same tasks, run with and without it, in copies of the soul and the project."""
