"""Time against cluster size, as an SVG with two logarithmic axes."""

import math

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 720, 400, 70, 530, 50, 350
COLOURS = ("#d55e00", "#e69f00", "#0072b2", "#009e73")


def duration(seconds) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def draw(points) -> str:
    sizes = sorted({point.pods for point in points})
    lowest = math.floor(math.log10(min(point.seconds for point in points)))
    highest = math.floor(math.log10(max(point.seconds for point in points))) + 1

    def x(pods):
        return round(
            LEFT + 20 + (RIGHT - LEFT - 40) * math.log(pods / sizes[0]) / (math.log(sizes[-1] / sizes[0]) or 1)
        )

    def y(seconds):
        return round(BOTTOM - (BOTTOM - TOP) * (math.log10(seconds) - lowest) / (highest - lowest))

    def text(left, top, words, anchor="start", colour="#333"):
        return f'<text x="{left}" y="{top}" text-anchor="{anchor}" fill="{colour}">{words}</text>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" style="font: 12px sans-serif">',
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>',
        text(LEFT, 28, "Time to find a broken rule, by cluster size (both axes logarithmic)"),
    ]
    for seconds in (10**power for power in range(lowest, highest + 1)):
        parts.append(f'<path d="M{LEFT} {y(seconds)}H{RIGHT}" stroke="#ddd"/>')
        parts.append(text(LEFT - 8, y(seconds) + 4, f"{seconds:,} s" if seconds >= 1 else duration(seconds), "end"))
    parts += [text(x(pods), BOTTOM + 22, f"{pods:,} pods", "middle") for pods in sizes]
    lines = {}
    for point in sorted(points):
        lines.setdefault(point.series, []).append(point)
    label_y = 0
    highest_first = sorted(lines.items(), key=lambda item: -item[1][-1].seconds)
    for colour, (series, line) in zip(COLOURS, highest_first, strict=False):
        label_y = max(label_y + 15, y(line[-1].seconds) + 4)
        corners = " ".join(f"{x(point.pods)},{y(point.seconds)}" for point in line)
        parts.append(f'<polyline points="{corners}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts += [f'<circle cx="{x(point.pods)}" cy="{y(point.seconds)}" r="3.5" fill="{colour}"/>' for point in line]
        parts.append(text(RIGHT - 8, label_y, f"{series}: {duration(line[-1].seconds)}", colour=colour))
    return "\n".join([*parts, "</svg>", ""])
