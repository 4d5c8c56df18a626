"""What the end-to-end tests share. conftest.py shows how a test uses it."""
