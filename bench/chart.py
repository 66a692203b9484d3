"""Draws how many times as fast as Debezium each part was."""

WIDTH, LABELS, ROW, TOP = 640, 170, 22, 34


def draw(ratios: dict[str, float]) -> str:
    unit = (WIDTH - LABELS - 60) / max([1, *ratios.values()])
    height = TOP + ROW * len(ratios) + 10
    shapes = [f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
              f'<text x="{LABELS}" y="20" font-weight="bold">Times as fast as Debezium</text>']
    for row, (name, ratio) in enumerate(sorted(ratios.items(), key=lambda item: -item[1])):
        top, length = TOP + ROW * row, round(ratio * unit)
        shapes += [f'<text x="{LABELS - 8}" y="{top + 13}" text-anchor="end">{name}</text>',
                   f'<rect x="{LABELS}" y="{top}" width="{length}" height="17" fill="#336791"/>',
                   f'<text x="{LABELS + length + 6}" y="{top + 13}">{ratio:.1f}</text>']
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
                      ' font-family="sans-serif" font-size="13">', *shapes, "</svg>\n"])
