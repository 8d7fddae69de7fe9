"""A tree in Graphviz's language."""

import os
from html import escape
from pathlib import Path
from typing import IO, Unpack

from fasttree._estimators.base import BaseDecisionTree
from fasttree._files import write_atomically
from fasttree._pictures.cards import Card, Content, Options, describe_tree
from fasttree._pictures.layout import CARD_TEXT_WIDTH, wrap_label, wrap_rows
from fasttree._pictures.predictions import Bar
from fasttree._pictures.text import FONTS, Line, estimate_width, shorten, wrap
from fasttree._tree.tree import Tree

BAR_WIDTH, BAR_HEIGHT = 90, 6
THICKEST_EDGE = 12
NOTE_WIDTH = 760
TABLE = '<table border="0" cellspacing="0" {}>{}</table>'


def export_graphviz(
    model: BaseDecisionTree | Tree,
    out_file: str | os.PathLike[str] | IO[str] | None = None,
    *,
    rotate: bool = False,
    leaves_parallel: bool = False,
    fontname: str = "helvetica",
    special_characters: bool = True,
    **options: Unpack[Options],
) -> str:
    """The tree as the text of a dot file. It takes the options of `export_svg`, and these.

    Parameters
    ----------
    out_file : path or open text file, optional
        Also write the text there.
    rotate : bool
        Draw from left to right.
    leaves_parallel : bool
        Put all leaves in the last row.
    fontname : str
    special_characters : bool
        Accepted as in scikit-learn. Names keep all their characters either way.
    """
    content = describe_tree(model, "export_graphviz", options)
    font = '"' + str(fontname).replace("\\", "\\\\").replace('"', '\\"') + '"'
    lines = [
        "digraph Tree {",
        f"graph [rankdir={'LR' if rotate else 'TB'}, ordering=out, ranksep=0.3, pad=0.2, fontname={font}];",
        f'node [shape=box, margin="0.1,0.05", fontname={font}];',
        f"edge [arrowhead=none, fontname={font}];",
        *_write_heading(content),
    ]
    for card in content.cards:
        lines.append(_write_node(card, content.is_rounded))
        if card.parent >= 0:
            # The spaces keep the words off the edge.
            spaced = (Line(f"  {text}  ", style) for text, style in wrap_label(card, estimate_width))
            label = _write_table([*spaced], padding=1)
            lines.append(
                f"{content.cards[card.parent].node} -> {card.node} [label=<{label}>,"
                f' color="{card.ribbon}", penwidth={1 + card.weight_share * THICKEST_EDGE:.1f}];'
            )
    if leaves_parallel:
        parents = {card.parent for card in content.cards}
        ends = (str(card.node) for index, card in enumerate(content.cards) if index not in parents)
        lines.append(f"{{rank=same; {'; '.join(ends)}}}")
    text = "\n".join([*lines, "}\n"])
    if isinstance(out_file, str | os.PathLike):
        write_atomically(Path(out_file), text.encode())
    elif out_file is not None:
        out_file.write(text)
    return text


def _write_heading(content: Content) -> list[str]:
    rows = [_write_line(line) for line in wrap(Line(content.title, "title"), NOTE_WIDTH, estimate_width)]
    for entries in filter(None, content.legend):
        rows.append("   ".join(_write_legend_entry(*entry) for entry in entries))
    for note in content.notes:
        rows += map(_write_line, wrap(Line(note, "fact"), NOTE_WIDTH, estimate_width))
    return [f"graph [labelloc=t, label=<{_stack(rows, padding=3)}>];"] if rows else []


def _write_legend_entry(colour: str | None, text: str) -> str:
    swatch = f'<font color="{colour}">■ </font>' if colour else ""
    return swatch + _write_line(shorten(text, CARD_TEXT_WIDTH))


def _write_node(card: Card, is_rounded: bool) -> str:
    style = "filled" + ",rounded" * is_rounded + ",dashed" * card.is_truncated
    label = _write_table(wrap_rows(card, estimate_width), padding=2)
    return f'{card.node} [label=<{label}>, style="{style}", fillcolor="{card.fill}", color="{card.outline}"];'


def _write_table(rows: list[Line | Bar], padding: int) -> str:
    return _stack([_write_line(row) if isinstance(row, Line) else _write_bar(row) for row in rows], padding)


def _stack(cells: list[str], padding: int) -> str:
    return TABLE.format(f'cellpadding="{padding}"', "".join(f"<tr><td>{cell}</td></tr>" for cell in cells))


def _write_bar(bar: Bar) -> str:
    widths = [(round(share * BAR_WIDTH), colour) for share, colour in bar.parts]
    cells = (f'<td width="{w}" height="{BAR_HEIGHT}" bgcolor="{colour}"></td>' for w, colour in widths if w)
    # Graphviz would stretch each part of a free table by the same amount, and so misstate the shares.
    size = f'fixedsize="true" width="{sum(width for width, _ in widths)}" height="{BAR_HEIGHT}"'
    return TABLE.format(f'cellpadding="0" {size}', f"<tr>{''.join(cells)}</tr>")


def _write_line(line: Line) -> str:
    font = FONTS[line.style]
    # Even in these labels Graphviz reads \N as the node's name, and fails on a lone "]".
    text = escape(line.text, quote=False).replace("\\", "\\\\").replace("]", "&#93;")
    text = f"<b>{text}</b>" if font.is_bold else f"<i>{text}</i>" if font.is_italic else text
    return f'<font point-size="{font.size}" color="{font.colour}">{text}</font>'
