"""Prints the table of wrong verdicts and of differences found."""

import typer

from benchmarks.verdicts import bandits, tables
from benchmarks.verdicts.scoring import score


def main(runs: int = 400, only: str = "") -> None:
    """Worlds whose arms differ get a quarter of the runs."""
    for title, worlds in (("A file", tables.WORLDS), ("A bandit", bandits.WORLDS)):
        print(f"\n| {title} | Wrong, if equal | Wrong, if not | Found |\n|---|---|---|---|")
        for name, (equal, unequal) in worlds.items():
            if only in f"{title}: {name}":
                shares = score(equal, runs).wrong, *score(unequal, runs // 4)
                print(f"| {name} | {' | '.join(f'{each:.1%}' for each in shares)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
