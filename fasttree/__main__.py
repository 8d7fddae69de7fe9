"""`python -m fasttree`, the same as the `fasttree` command."""

from fasttree._cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
