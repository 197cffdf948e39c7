"""The results, as Markdown."""

from statistics import median

from bench.rounds import Rounds
from bench.targets import TARGETS, Figure, Quantity, Target


def spread(values: list[float], digits: int, unit: str = "") -> str:
    span = f" ({min(values):.{digits}f} to {max(values):.{digits}f})" if len(values) > 1 else ""
    return f"{median(values):.{digits}f}{unit}{span}"


def table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def contender_table(rounds: Rounds) -> str:
    rows = [["Contender", "Tokens a second", "Rounds", "Peak GB", "Threads", "Notes"]]
    for name, runs in rounds.items():
        first = runs[0]  # later, tuned PyTorch shares its process with the compiled one
        speed = spread([run.tokens_per_second for run in runs], 0)
        numbers = [str(len(runs)), f"{first.peak_gb:.2f}", str(first.threads)]
        rows.append([name, speed, *numbers, f"{first.precision}, {first.notes}"])
    return table(rows)


def show(quantity: Quantity, figure: Figure) -> str:
    return spread(figure.values, 1 if quantity.unit == "%" else 2, quantity.unit)


def figure_list(figures: dict[Quantity, Figure]) -> str:
    return "\n".join(
        f"- {quantity.title}: {show(quantity, figure)}" + (figure.note and f"; {figure.note}")
        for quantity, figure in figures.items()
    )


def target_table(figures: dict[Target, Figure], are_judged: bool) -> str:
    rows = [["Workload", "Figure", "Measured", "Must reach", "Aim", "Verdict", "Notes"]]
    for target in filter(figures.__contains__, TARGETS):
        figure, quantity = figures[target], target.quantity
        if target.hold and not target.hold.is_possible():
            verdict = f"no {target.hold} here: fp32 shown"
        else:
            verdict = target.verdict(figure) if are_judged else "not the standard run"
        name = target.workload + (f", {target.hold}" if target.hold else "")
        goals = [f"{goal:g}{quantity.unit}" for goal in (target.must_reach, target.aim)]
        rows.append([name, quantity.title, show(quantity, figure), *goals, verdict, figure.note])
    return table(rows)
