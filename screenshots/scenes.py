"""Draws the pictures in the manual: scenes.py PROGRAM FOLDER."""

import sys
import tempfile
import time
from pathlib import Path

from paint import paint
from PIL import Image
from terminal import Terminal

LARGE, MEDIUM, SMALL, SHORT = (160, 48), (120, 36), (80, 24), (120, 20)
ENTER, ESCAPE, LEFT = "\r", "\x1b", "\x1b[D"
# A little over the three minutes after which a board with no good read is stale.
STALE_AFTER_SECONDS = 190


class Studio:
    def __init__(self, program: str, folder: Path, home: str) -> None:
        self.program, self.folder, self.home = program, folder, home

    def open(self, size: tuple[int, int], *arguments: str) -> Terminal:
        environment = {"HOME": self.home, "TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8"}
        environment |= {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_EC2_METADATA_DISABLED": "true"}
        terminal = Terminal([self.program, *arguments], environment | {"AWS_ENDPOINT_URL": "http://127.0.0.1:9"}, size)
        terminal.wait(2)
        return terminal

    def save(self, name: str, image: Image.Image) -> None:
        image.save(self.folder / f"{name}.png", optimize=True)

    def shoot(self, name: str, size: tuple[int, int], arguments: list[str], *keys: str) -> None:
        with self.open(size, *arguments, "--theme", "dark") as terminal:
            terminal.press(*keys)
            terminal.wait(1.2)
            self.save(name, paint(terminal.screen))


def screens(studio: Studio) -> None:
    studio.shoot("overview", LARGE, ["demo"])
    studio.shoot("detail", LARGE, ["demo"], ENTER, *[LEFT] * 12)
    studio.shoot("pane", MEDIUM, ["demo"], "6")
    studio.shoot("flow", MEDIUM, ["demo"], "f")
    studio.shoot("explain", MEDIUM, ["demo"], "x")
    studio.shoot("errors", SHORT, ["demo"], "E")
    studio.shoot("incident-open", MEDIUM, ["demo"])
    studio.shoot("incident-command", MEDIUM, ["demo"], "c")
    studio.shoot("audit", MEDIUM, ["demo"], "A")
    studio.shoot("wallboard-critical", LARGE, ["demo", "--wallboard"])
    studio.shoot("wallboard-calm", LARGE, ["demo", "--wallboard", "stock", "webhooks", "video", "invoices"])
    with studio.open(SMALL, "demo") as terminal:
        dark, light = paint(terminal.screen, "d0d0d0", "000000"), paint(terminal.screen, "1a1a1a", "ffffff")
        both = Image.new("RGB", (2 * dark.width, dark.height))
        both.paste(dark)
        both.paste(light, (dark.width, 0))
        studio.save("small", both)


def replay(studio: Studio) -> None:
    recording = f"{studio.home}/incident.jsonl.gz"
    with studio.open(SMALL, "demo", "--speed", "60", "--record", recording) as terminal:
        terminal.wait(38)
    studio.shoot("replay", LARGE, ["replay", recording], "p", *["."] * 22)
    studio.shoot("incident-recovering", MEDIUM, ["replay", recording], "p", *["."] * 29, "/", *"orders", ENTER)


def animation(studio: Studio) -> None:
    script = [[], ["E"], [ESCAPE, "c"], [" ", ENTER], [ESCAPE, "x"], [ESCAPE, "f"], [ESCAPE, "j", "j", "j"], ["2"], ["7"], ["t"], ["w"], [ESCAPE, ESCAPE, "g"]]
    frames = []
    with studio.open(MEDIUM, "demo", "--speed", "20", "--theme", "dark") as terminal:
        for keys in script:
            terminal.press(*keys)
            terminal.wait(1.1)
            frames.append(paint(terminal.screen).quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE))
    frames[0].save(studio.folder / "demo.gif", save_all=True, append_images=frames[1:], duration=2200, loop=0)


def main(studio: Studio) -> None:
    abandoned = f"{studio.home}/abandoned.jsonl.gz"
    with studio.open(SMALL, "demo", "--record", abandoned):
        stale_at = time.monotonic() + STALE_AFTER_SECONDS
    screens(studio)
    replay(studio)
    animation(studio)
    time.sleep(max(0.0, stale_at - time.monotonic()))
    studio.shoot("wallboard-stale", LARGE, ["replay", "--follow", abandoned, "--wallboard"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        main(Studio(sys.argv[1], Path(sys.argv[2]), home))
