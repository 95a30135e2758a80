"""Prints ipupy's predictions beside published figures, in cycles or bytes."""

import argparse

from . import page, scoring


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m validation", description=__doc__)
    parser.add_argument("--write", action="store_true", help="also update docs/validation.md and its plot")
    arguments = parser.parse_args()
    results = scoring.run()
    for title, table in page.tables(results).items():
        print(f"{title[0].upper()}{title[1:]}\n\n{table}\n")
    if arguments.write:
        page.write(results)


if __name__ == "__main__":
    main()
