"""The built-in schemes, and the templates that a user's scheme starts from."""
