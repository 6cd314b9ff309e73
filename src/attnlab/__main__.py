"""`python -m attnlab COMMAND` is the same as `attnlab COMMAND`."""

from attnlab.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
