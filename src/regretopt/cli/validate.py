"""`regretopt validate`."""

from typing import Annotated

import typer


def validate(
    only: Annotated[str, typer.Option(metavar="TEXT", help="Price only the cases whose names contain this.")] = "",
    seed: Annotated[int, typer.Option(help="The random seed.")] = 0,
    device: Annotated[str, typer.Option(help="cpu or cuda.")] = "cpu",
) -> None:
    """Price the reference cases at default settings, print a Markdown table, and fail if any is off."""
    from regretopt.io.references import references
    from regretopt.pricing.pricer import price

    cases = [case for case in references().values() if only in case.id]
    if not cases:
        raise ValueError(f"--only is {only!r}, which no case's name contains; try put, maxcall, heston or rough.")
    print("| Case | Reference | Price | Standard error | Miss / allowed |\n|---|--:|--:|--:|--:|")
    shares = []
    for case in cases:
        result = price(case.option, case.model, seed=seed, device=device)
        shares.append(case.miss(result) / case.allowed(result))
        low, high = f"{case.low:.5g}", f"{case.high:.5g}"
        cells = case.id, low if low == high else f"{low} to {high}", f"{result.price:.5g}", f"{result.std_error:.2g}"
        print(f"| {' | '.join(cells)} | {shares[-1]:+.2f}{' FAILED' * (abs(shares[-1]) > 1)} |", flush=True)
    passed = sum(abs(share) <= 1 for share in shares)
    print(f"\n{passed} of {len(cases)} pass. The worst uses {max(map(abs, shares)):.0%} of what is allowed.")
    if passed < len(cases):
        raise typer.Exit(1)
