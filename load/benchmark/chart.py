"""The rates as an SVG bar chart, with a panel for each scenario."""

from statistics import median

from .runs import Results

WIDTH, LEFT, LONGEST_BAR, ROW = 720, 160, 470, 26
OURS, THEIRS, INK = "#c8321e", "#8a94a0", "#1f2328"


def draw(results: Results) -> str:
    shapes, y = [], 4
    for scenario, contenders in results.items():
        y += ROW
        shapes.append(_text(16, y, f"{scenario.title}, per second", 'font-weight="bold"'))
        rates = {who: median(run.per_second for run in runs) for who, runs in contenders.items()}
        for contender, rate in rates.items():
            y += ROW
            length = LONGEST_BAR * rate / max(*rates.values(), 1)
            colour = OURS if contender.server.name == "seckill" else THEIRS
            shapes += [
                _text(LEFT - 10, y, contender.name, 'text-anchor="end"'),
                f'<rect x="{LEFT}" y="{y - 14}" width="{length:.1f}" height="18" fill="{colour}"/>',
                _text(LEFT + length + 8, y, f"{rate:,.0f}"),
            ]
        y += 16
    size = f'width="{WIDTH}" height="{y + 4}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {WIDTH} {y + 4}"'
            f' font-family="sans-serif" font-size="14" fill="{INK}" role="img">',
            "<title>Answers per second, by shop and strategy</title>",
            f'<rect {size} fill="#fff"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _text(x: float, y: int, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}" {style}>{words}</text>'
