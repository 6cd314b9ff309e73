"""One loop for every task. Start with loop.py."""
