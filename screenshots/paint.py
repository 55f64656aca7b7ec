"""Paints a terminal's screen. Blocks, braille and box lines are drawn as shapes, as terminals draw them."""

from functools import cache

import pyte
from PIL import Image, ImageDraw, ImageFont

WIDTH, HEIGHT, MARGIN = 10, 21, 12
NAMED = {"red": "e5484d", "green": "2c9c5e", "brown": "bf7d0a", "magenta": "9d6fe0", "cyan": "1d9a9a"}
# Each line's arms: left, right, up, down.
ARMS = {"─": "lr", "━": "lr", "│": "ud", "╭": "rd", "╮": "ld", "╰": "ru", "╯": "lu", "├": "rud", "┤": "lud", "┬": "lrd", "┴": "lru", "┼": "lrud"}
QUADRANTS = " ▘▝▀▖▌▞▛▗▚▐▜▄▙▟█"
BRAILLE_DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]


@cache
def font(bold: bool) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(f"JetBrainsMono-{'Bold' if bold else 'Regular'}.ttf", 16)


def colour(name: str, default: str) -> str:
    return "#" + (default if name == "default" else NAMED.get(name, name))


def draw_symbol(draw: ImageDraw.ImageDraw, symbol: str, x: int, y: int, ink: str, bold: bool) -> None:
    code, right, bottom = ord(symbol[0]), x + WIDTH - 1, y + HEIGHT - 1
    middle = (x + WIDTH // 2, y + HEIGHT // 2)
    if 0x2800 <= code <= 0x28FF:
        for bit, (column, row) in enumerate(BRAILLE_DOTS):
            if code >> bit & 1:
                left, top = x + 1 + column * WIDTH // 2, y + 1 + row * HEIGHT // 4
                draw.rectangle((left, top, left + 2, top + 2), fill=ink)
    elif symbol in QUADRANTS:
        for bit in range(4):
            if QUADRANTS.index(symbol) >> bit & 1:
                columns, rows = [(x, middle[0] - 1), (middle[0], right)][bit % 2], [(y, middle[1] - 1), (middle[1], bottom)][bit // 2]
                draw.rectangle((columns[0], rows[0], columns[1], rows[1]), fill=ink)
    elif 0x2581 <= code <= 0x2588:
        draw.rectangle((x, y + HEIGHT * (0x2588 - code) // 8, right, bottom), fill=ink)
    elif symbol in ARMS:
        ends = {"l": (x, middle[1]), "r": (right, middle[1]), "u": (middle[0], y), "d": (middle[0], bottom)}
        for arm in ARMS[symbol]:
            draw.line((middle, ends[arm]), fill=ink, width=3 if symbol == "━" else 1)
    else:
        draw.text((x, y), symbol, font=font(bold), fill=ink)


def paint(screen: pyte.Screen, text: str = "d5dae3", background: str = "0f131a") -> Image.Image:
    """`text` and `background` are the terminal's own colours."""
    size = (screen.columns * WIDTH + 2 * MARGIN, screen.lines * HEIGHT + 2 * MARGIN)
    image = Image.new("RGB", size, colour(screen.buffer[0][0].bg, background))
    draw = ImageDraw.Draw(image)
    for row in range(screen.lines):
        for column in range(screen.columns):
            cell, x, y = screen.buffer[row][column], MARGIN + column * WIDTH, MARGIN + row * HEIGHT
            ink, paper = colour(cell.fg, text), colour(cell.bg, background)
            if cell.reverse:
                ink, paper = paper, ink
            draw.rectangle((x, y, x + WIDTH - 1, y + HEIGHT - 1), fill=paper)
            if cell.data.strip():
                draw_symbol(draw, cell.data, x, y, ink, cell.bold)
    return image
